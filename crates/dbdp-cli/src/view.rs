//! Rows of coefficients, shown as they are or as functions on a grid.

use std::ops::Range;

use dbdp::hilbert::{self, Mesh};
use dbdp::hilbert_expr::Layout;
use dbdp::{Basis, Component, Operator, Spde};
use serde_json::{Map, Value, json};

use crate::failure::{Result, refuse};
use crate::records::Field;

/// The form in which the vectors of one equation are shown.
pub struct View {
    /// That of states and gradients.
    pub states: Form,
    /// That of the noise, of z and of the control.
    pub noises: Form,
    /// That of the problem's own controls. It has no parts if there are none.
    pub controls: Form,
    /// The bounds of each number that shows those, if a field has any. Its series may overshoot them.
    limits: Option<[Vec<f64>; 2]>,
}

/// How one kind of row is shown: each component in turn.
pub struct Form(pub Vec<Part>);

pub struct Part {
    pub component: Component,
    /// Its coefficients in a row.
    rows: Range<usize>,
    /// Where it is shown, and the map to its values there. Without them its coefficients are.
    pub values: Option<(Mesh, Operator)>,
}

impl Part {
    pub fn shape(&self) -> Vec<usize> {
        self.values.as_ref().map_or_else(|| vec![self.rows.len()], |(mesh, _)| mesh.shape())
    }

    pub fn width(&self) -> usize {
        self.shape().iter().product()
    }
}

impl Form {
    fn new(layout: &Layout, mesh: &impl Fn(&Basis) -> hilbert::Result<Option<Mesh>>) -> Result<Self> {
        let part = |(component, rows): (&Component, _)| {
            let basis = &component.basis;
            let mesh = if basis.is_euclidean() { None } else { mesh(basis)? };
            let values = mesh.map(|mesh| basis.values_on(&mesh).map(|values| (mesh, values)));
            Ok(Part { component: component.clone(), rows, values: values.transpose()? })
        };
        layout.iter().map(part).collect::<Result<_>>().map(Self)
    }

    /// The numbers that show one row.
    pub fn width(&self) -> usize {
        self.0.iter().map(Part::width).sum()
    }

    /// A field for each component.
    pub fn fields(&self) -> impl Iterator<Item = Field> {
        self.0.iter().map(|part| match &part.component {
            Component { name, is_scalar: true, .. } => Field::number(name),
            Component { name, .. } => Field::Vector(name.clone(), part.shape()),
        })
    }

    /// One field for the whole row. It keeps the axes of a rectangle or a box that all components share.
    pub fn field(&self, name: &str) -> Field {
        let shape = match (self.0[0].shape(), self.0.len()) {
            (shape, _) if shape.len() == 1 || self.0.iter().any(|part| part.shape() != shape) => {
                vec![self.width()]
            }
            (shape, 1) => shape,
            (shape, count) => [vec![count], shape].concat(),
        };
        Field::Vector(name.into(), shape)
    }

    /// Shows rows that lie end to end.
    pub fn show(&self, coefficients: Vec<f64>) -> Result<Vec<f64>> {
        if self.0.iter().all(|part| part.values.is_none()) {
            return Ok(coefficients);
        }
        let maps = self
            .0
            .iter()
            .map(|part| (part.rows.len(), part.values.as_ref().map(|(_, values)| values.clone())));
        by_parts(&coefficients, &Vec::from_iter(maps))
    }
}

/// Cuts rows into parts of these widths, and puts the image of each part that has a map in its place.
pub fn by_parts(rows: &[f64], parts: &[(usize, Option<Operator>)]) -> Result<Vec<f64>> {
    if let [(_, Some(map))] = parts {
        return Ok(map.apply_batch(rows)?);
    }
    let (whole, mut start, mut images) = (parts.iter().map(|part| part.0).sum(), 0, Vec::new());
    for (width, map) in parts {
        let own: Vec<_> = rows.chunks(whole).flat_map(|row| &row[start..][..*width]).copied().collect();
        images.push(match map {
            Some(map) => (map.rows(), map.apply_batch(&own)?),
            None => (*width, own),
        });
        start += width;
    }
    let row = |i: usize| images.iter().flat_map(move |(width, image)| &image[i * width..][..*width]);
    Ok((0..rows.len() / whole).flat_map(row).copied().collect())
}

impl View {
    /// Values at `points` even points on each axis, both ends included, or else coefficients.
    pub fn new(spde: &Spde, points: Option<usize>) -> Result<Self> {
        match points {
            Some(_) if spde.layout().iter().all(|(component, _)| component.basis.is_euclidean()) => {
                Err(hilbert::Error::NoDomain("--grid").into())
            }
            Some(count) if count > hilbert::MAX_MODES => refuse(format!(
                "--grid {count} is above the limit of {} points on an axis",
                hilbert::MAX_MODES
            )),
            _ => Self::on(spde, |basis| {
                points.map(|count| basis.even_mesh(&vec![count; basis.axes().len()])).transpose()
            }),
        }
    }

    /// Each function's values on the mesh that suits its basis, if there is one.
    pub fn on(spde: &Spde, mesh: impl Fn(&Basis) -> hilbert::Result<Option<Mesh>>) -> Result<Self> {
        let (controls, mut limits) = (Form::new(&spde.control_layout(), &mesh)?, [Vec::new(), Vec::new()]);
        for (part, control) in controls.0.iter().zip(&spde.controls) {
            let own = match &part.values {
                Some((mesh, _)) => control.bounds(Some(mesh))?,
                None => [f64::NEG_INFINITY, f64::INFINITY].map(|bound| vec![bound; part.width()]),
            };
            limits.iter_mut().zip(own).for_each(|(limits, own)| limits.extend(own));
        }
        Ok(Self {
            states: Form::new(&spde.layout(), &mesh)?,
            noises: Form::new(&spde.noise_layout(), &mesh)?,
            limits: limits.iter().flatten().any(|bound| bound.is_finite()).then_some(limits),
            controls,
        })
    }

    /// Shows rows of the problem's own controls.
    pub fn show_controls(&self, rows: Vec<f64>) -> Result<Vec<f64>> {
        let mut shown = self.controls.show(rows)?;
        if let Some([low, high]) = &self.limits {
            let bounds = low.iter().zip(high).cycle();
            shown.iter_mut().zip(bounds).for_each(|(value, (&low, &high))| *value = value.clamp(low, high));
        }
        Ok(shown)
    }

    /// The name of one of the solver's own results. It is in capitals if a control has taken it.
    pub fn name(&self, own: &str) -> String {
        if self.controls.0.iter().any(|part| part.component.name == own) {
            own.to_uppercase()
        } else {
            own.into()
        }
    }

    /// The grid of the first function: `s`, and on a rectangle or a box `s1`, `s2` and `s3`.
    pub fn points(&self) -> Map<String, Value> {
        let Some((mesh, _)) = self.states.0.iter().find_map(|part| part.values.as_ref()) else {
            return Map::new();
        };
        let axes = mesh.grids().iter().zip(1..).filter(|_| mesh.grids().len() > 1);
        let named =
            axes.map(|(grid, axis)| (format!("s{axis}"), grid)).chain([("s".into(), &mesh.grids()[0])]);
        named.map(|(name, grid)| (name, json!(grid.points()))).collect()
    }

    /// An object with the [points](Self::points) added. `s` is null if there are none.
    pub fn with_points(&self, mut object: Value) -> Value {
        object["s"] = Value::Null;
        self.points().into_iter().for_each(|(name, points)| object[name] = points);
        object
    }

    /// Shows values of z or of the control, which are coordinates along the columns of `noise_basis`.
    pub fn directions(&self, noise_basis: &Operator, coordinates: Vec<f64>) -> Result<Vec<f64>> {
        if self.noises.0.iter().any(|part| part.values.is_some()) {
            self.noises.show(noise_basis.apply_batch(&coordinates)?)
        } else {
            Ok(coordinates)
        }
    }
}
