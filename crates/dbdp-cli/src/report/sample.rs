//! The one block of paths that the report's pictures are drawn from.

use dbdp::hilbert::{self, Grid, LANES, Mesh, block};
use dbdp::{Basis, Solution};

use crate::failure::Result;
use crate::view::{Form, View};

/// The paths that are shown.
pub const SHOWN: usize = 3;

const POINTS: usize = 65;

pub struct Sample {
    pub times: Vec<f64>,
    pub states: Vec<Trace>,
    pub z: Vec<Trace>,
    pub controls: Vec<Trace>,
    /// Y at each time.
    pub y: [Vec<f64>; SHOWN],
    /// At each time, the mean and the standard deviation of each coefficient over the whole block.
    pub law: Vec<Vec<(f64, f64)>>,
}

/// One component on each path that is shown.
pub struct Trace {
    pub name: String,
    pub is_scalar: bool,
    /// Where it is sampled on each axis. A vector has no axes.
    pub points: Vec<Vec<f64>>,
    /// The numbers at one time.
    pub width: usize,
    /// Those of all times, end to end.
    pub paths: [Vec<f64>; SHOWN],
}

impl Trace {
    /// Those in rows of this form.
    fn all(form: &Form, rows: &[Vec<f64>; SHOWN]) -> Vec<Self> {
        let (whole, mut end) = (form.width(), 0);
        let traces = form.0.iter().map(|part| {
            let (start, grids) = (end, part.values.iter().flat_map(|(mesh, _)| mesh.grids()));
            end += part.width();
            Self {
                name: part.component.name.clone(),
                is_scalar: part.component.is_scalar,
                points: grids.map(|grid| grid.points().to_vec()).collect(),
                width: part.width(),
                paths: rows
                    .each_ref()
                    .map(|rows| rows.chunks(whole).flat_map(|row| &row[start..end]).copied().collect()),
            }
        });
        traces.collect()
    }
}

/// An even mesh. Of a box it has only the middle plane.
fn mesh(basis: &Basis) -> hilbert::Result<Option<Mesh>> {
    let grids = basis.axes().iter().enumerate().map(|(a, axis)| match a {
        ..2 => Grid::trapezoid(axis.length(), POINTS),
        _ => Grid::from_pairs([(axis.length() / 2.0, axis.length())]),
    });
    Mesh::new(grids).map(Some)
}

impl Sample {
    pub fn draw(solution: &Solution, is_controlled: bool) -> Result<Self> {
        // A rough solution is quick to find, and its report should be as quick.
        let (spde, steps) = (&solution.problem().spde, 4 * (solution.sizes().steps / 2).clamp(3, 16));
        let trajectories = solution.trajectories(steps, 0, is_controlled)?;
        let ([mut xs, mut ys, mut zs, mut cs], mut law) = (<[[Vec<f64>; SHOWN]; 4]>::default(), Vec::new());
        trajectories.block_with_controls(0, |_, x, y, z, controls| {
            for lane in 0..SHOWN {
                xs[lane].extend(block::lane(x, lane));
                ys[lane].push(y[lane].into());
                cs[lane].extend(block::lane(controls, lane));
                zs[lane].extend(block::lane(z, lane));
            }
            law.push(x.iter().map(|row| mean_and_deviation(&row.map(f64::from))).collect());
        })?;
        let (view, noise_basis) = (View::on(spde, mesh)?, solution.noise_basis()?);
        for (x, z) in xs.iter_mut().zip(&mut zs) {
            (*x, *z) =
                (view.states.show(std::mem::take(x))?, view.directions(&noise_basis, std::mem::take(z))?);
        }
        for controls in cs.iter_mut().filter(|controls| !controls.is_empty()) {
            *controls = view.show_controls(std::mem::take(controls))?;
        }
        Ok(Self {
            controls: Trace::all(&view.controls, &cs),
            times: (0..=steps).map(|step| trajectories.time(step)).collect(),
            states: Trace::all(&view.states, &xs),
            z: Trace::all(&view.noises, &zs),
            y: ys,
            law,
        })
    }

    /// The steps at the start, in the middle and near the end.
    pub fn marked_steps(&self) -> [usize; 3] {
        [0, 2, 3].map(|quarters| quarters * (self.times.len() - 1) / 4)
    }
}

fn mean_and_deviation(values: &[f64; LANES]) -> (f64, f64) {
    let mean = values.iter().sum::<f64>() / LANES as f64;
    (mean, (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / LANES as f64).sqrt())
}
