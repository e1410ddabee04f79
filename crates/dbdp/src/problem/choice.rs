//! The controls that make a function least within their bounds, as a graph.

use hilbert::nalgebra::DMatrix;
use hilbert::{Family, Grid, LANES, Mesh, Operator, block};
use hilbert_expr::{Expr, Function, Unary};
use stochastic::Control;

use crate::error::{Error, Result};

/// Newton's steps for a price that is not quadratic: where a bracket guards each control, and elsewhere.
const BRACKETED_STEPS: usize = 12;
const PLAIN_STEPS: usize = 6;

/// The sweeps of Gauss and Seidel over controls that are priced together, and the most such controls.
const SWEEPS: usize = 16;
const MOST_COUPLED: usize = 32;

/// The most controls whose fixed curvature is inverted.
const MOST_INVERTED: usize = 2048;

/// The even values of one bounded control from the best of which Newton's method starts.
const TRIALS: usize = 9;

/// The values of one control at which its objective is scanned. Without two bounds they spread as sinh(this × r) / this
/// for r in (−1, 1), which is to ±190, about 2% apart.
const SCANNED: usize = 1024;
const REACH: f64 = 8.0;

/// The most convex stretches that are searched.
const MOST_STRETCHES: usize = 5;

/// A bound that stands for none. Sums of it stay finite in `f32`.
const FAR: f64 = 1e30;

/// The numbers that bounds hold for: the elements of each control, or a field's values at some points.
struct Levers {
    to_controls: Operator,
    from_controls: Operator,
    low: Vec<f64>,
    high: Vec<f64>,
}

/// The choice of a row of controls.
pub(super) struct Choice<'a> {
    /// The controls ↦ what is to be made least. It reads other inputs too.
    pub objective: Function<1>,
    pub controls: &'a [Control],
    pub idle: &'a [f64],
    /// Gives a graph in the objective's other inputs its value at a typical point.
    pub typical: &'a dyn Fn(&Expr) -> Expr,
}

/// As many points as modes, so that values and coefficients decide each other.
fn collocation(control: &Control) -> Result<Mesh> {
    let grids = control.component.basis.axes().iter().map(|axis| match axis.family() {
        Family::Legendre => Grid::gauss(&[0.0, axis.length()], |_| axis.modes()),
        Family::Cosine => Grid::midpoint(axis.length(), axis.modes()),
        _ => Grid::midpoint(axis.length(), axis.modes() + 1),
    });
    Ok(Mesh::new(grids)?)
}

impl Levers {
    fn new(controls: &[Control], is_pointwise: bool) -> Result<Self> {
        let (mut to, mut from, mut low, mut high) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for control in controls {
            let basis = &control.component.basis;
            let mesh = (is_pointwise && !basis.is_euclidean()).then(|| collocation(control)).transpose()?;
            let [own_low, own_high] = control.bounds(mesh.as_ref())?;
            low.extend(own_low.iter().map(|bound| bound.max(-FAR)));
            high.extend(own_high.iter().map(|bound| bound.min(FAR)));
            let values =
                mesh.as_ref().map_or(Ok(Operator::identity(basis.modes())), |mesh| basis.values_on(mesh))?;
            to.push((values.adjoint(), mesh.map(|mesh| mesh.weights())));
            from.push(values);
        }
        let analysis = |(adjoint, weights): (Operator, Option<Vec<f64>>)| match weights {
            Some(weights) => adjoint.compose(&Operator::diagonal(&weights)),
            None => Ok(adjoint),
        };
        let to = to.into_iter().map(analysis).collect::<hilbert::Result<Vec<_>>>()?;
        Ok(Self {
            to_controls: Operator::direct_sum(&to),
            from_controls: Operator::direct_sum(&from),
            low,
            high,
        })
    }

    fn each(&self, f: impl Fn(f64, f64, usize) -> f64) -> Expr {
        Expr::constant(&Vec::from_iter((0..self.low.len()).map(|k| f(self.low[k], self.high[k], k))))
    }

    fn clipped(&self, values: &Expr) -> Expr {
        let has = |bounds: &[f64]| bounds.iter().any(|bound| bound.abs() < FAR);
        let values = if has(&self.low) { values.max(Expr::constant(&self.low)) } else { values.clone() };
        if has(&self.high) { values.min(Expr::constant(&self.high)) } else { values }
    }

    /// The least point of parabolas with this slope and curvature at `values`. One that is straight or bends
    /// down goes to its better bound, if it has that bound.
    fn least(&self, values: &Expr, slope: &Expr, curvature: &Expr) -> Expr {
        let newton = self.clipped(&(values - slope * curvature.max(0.0).unary(Unary::Inverse)));
        let is_flat = (-curvature).step();
        if is_flat.is_zero() {
            return newton;
        }
        let both = |low: f64, high: f64| low > -FAR && high < FAR;
        let middle = self.each(|low, high, _| if both(low, high) { (low + high) / 2.0 } else { 0.0 });
        let slope =
            slope + self.each(|low, high, _| f64::from(both(low, high))) * curvature * (middle - values);
        let towards = |bound: fn(f64, f64) -> f64| {
            let has = self.each(|low, high, _| f64::from(bound(low, high).abs() < FAR));
            has * (self
                .each(|low, high, _| Some(bound(low, high)).filter(|own| own.abs() < FAR).unwrap_or(0.0))
                - values)
        };
        let (falls, rises) = (1.0 - slope.step(), 1.0 - (-&slope).step());
        newton + is_flat * (rises * towards(|low, _| low) + falls * towards(|_, high| high))
    }

    /// A point that is well within the bounds, where a logarithm or a root of the controls has a slope.
    fn inside(&self) -> Expr {
        self.each(|low, high, _| match (low > -FAR, high < FAR) {
            (true, true) => (low + high) / 2.0,
            (true, false) => (low + 1.0).max(0.0),
            (false, true) => (high - 1.0).min(0.0),
            (false, false) => 0.0,
        })
    }
}

/// Some numbers near 1 that have no pattern.
pub(crate) fn uneven(count: usize, phase: f64) -> Expr {
    Expr::constant(&Vec::from_iter((0..count).map(|k| 1.0 + 0.4 * (phase + 2.4 * k as f64).sin())))
}

impl Choice<'_> {
    fn control(&self) -> &Expr {
        &self.objective.inputs[0]
    }

    pub fn at(&self, graph: &Expr, controls: &Expr) -> Expr {
        Function { inputs: [self.control().clone()], outputs: [graph.clone()] }.call([controls])[0].clone()
    }

    /// Whether the price is strictly convex at a typical point. Otherwise the best control jumps between its bounds.
    pub fn is_priced(&self) -> Result<bool> {
        let (control, levers) = (self.control(), Levers::new(self.controls, true)?);
        let direction = uneven(control.width(), 0.0);
        let bend = self.objective.outputs[0].gradient(control).push_forward(control, &direction);
        let bend = (self.typical)(&self.at(&bend, &levers.inside().apply(&levers.to_controls)));
        Ok(bend.as_constant().is_none_or(|bend| bend.iter().any(|&own| own != 0.0)))
    }

    /// Controls that are well within their bounds, and the map that brings any within them.
    pub fn bounds(&self) -> Result<(Expr, Function<1>)> {
        let levers = Levers::new(self.controls, true)?;
        let clip = |[own]: [&Expr; 1]| {
            [levers.clipped(&own.apply(&levers.from_controls)).apply(&levers.to_controls)]
        };
        Ok((levers.inside().apply(&levers.to_controls), Function::new([self.idle.len()], clip)))
    }

    pub fn best(&self) -> Result<Expr> {
        let (control, p) = (self.control(), self.idle.len());
        let slope = self.objective.outputs[0].gradient(control);
        let (is_quadratic, bend) =
            (slope.is_affine_in(control), |direction: &Expr| slope.push_forward(control, direction));
        let is_bounded = |own: &Control| own.min.is_some() || own.max.is_some();
        let fields = || self.controls.iter().filter(|own| !own.component.basis.is_euclidean());

        let at_points = Levers::new(self.controls, true)?;
        let inside = at_points.inside().apply(&at_points.to_controls) + 0.01 * uneven(p, 1.0);
        let [first, second] = [0.0, 2.0]
            .map(|phase| (self.typical)(&self.at(&bend(&uneven(p, phase)), &inside)) / uneven(p, phase));
        let is_separable = first.as_constant().zip(second.as_constant()).is_some_and(|(first, second)| {
            first.iter().zip(second).all(|(a, b)| (a - b).abs() <= 1e-9 * a.abs())
        });
        let is_fixed = is_quadratic && bend(&uneven(p, 0.0)).as_constant().is_some();
        let idle = Expr::constant(self.idle);

        if is_separable && (fields().all(|own| is_quadratic && !is_bounded(own))) {
            let (levers, curvature) = (Levers::new(self.controls, false)?, bend(&Expr::from(1.0).repeat(p)));
            return Ok(if is_quadratic {
                levers.least(&idle, &self.at(&slope, &idle), &curvature)
            } else {
                self.bracketed(&levers, &slope, &curvature)
            });
        }
        if is_fixed && p <= MOST_INVERTED && !self.controls.iter().any(is_bounded) {
            let inverse = matrix_of(&Function::new([p], |[direction]| [bend(direction)])).try_inverse();
            return Ok(
                &idle - self.at(&slope, &idle).apply(&Operator::dense(&inverse.ok_or(Error::Unpriced)?))
            );
        }
        let steps = if is_quadratic { 1 } else { PLAIN_STEPS };
        if fields().next().is_some() {
            // The price acts point by point, so its curvature on a constant is nearly that at each point.
            let Levers { to_controls, from_controls, low, .. } = &at_points;
            let one = Expr::from(1.0).repeat(low.len()).apply(to_controls);
            let curvature = bend(&one).apply(from_controls) / one.apply(from_controls);
            let start =
                if is_quadratic { at_points.clipped(&Expr::zeros(low.len())) } else { at_points.inside() };
            let step = |values: Expr, _| {
                let controls = values.apply(to_controls);
                at_points.least(
                    &values,
                    &self.at(&slope, &controls).apply(from_controls),
                    &self.at(&curvature, &controls),
                )
            };
            return Ok((0..if is_separable { steps } else { steps + 1 })
                .fold(start, step)
                .apply(to_controls));
        }
        if p > MOST_COUPLED {
            return Err(Error::Coupled { controls: p, most: MOST_COUPLED });
        }
        let columns: Vec<_> = (0..p).map(|j| bend(&Expr::from(1.0).embed(j, p))).collect();
        let step = |controls: Expr, _| {
            let columns = Vec::from_iter(columns.iter().map(|column| self.at(column, &controls)));
            swept(&at_points, controls.clone(), self.at(&slope, &controls), &columns)
        };
        Ok((0..steps).fold(if is_quadratic { idle } else { at_points.inside() }, step))
    }

    /// The best of each control by itself. The objective of a single one may have several dips, or be least at a bound.
    fn bracketed(&self, levers: &Levers, slope: &Expr, curvature: &Expr) -> Expr {
        let [low, high] = [&levers.low, &levers.high].map(|bounds| Expr::constant(bounds));
        let descend =
            |start: Expr, bracket: [Expr; 2]| self.newton(levers, [slope, curvature], start, bracket);
        let (&[least], &[most]) = (&levers.low[..], &levers.high[..]) else {
            return descend(levers.inside(), [low, high]);
        };
        let best_of = |trials: Vec<Expr>| {
            let cost = |trial: &Expr| self.at(&self.objective.outputs[0], trial);
            let better =
                |best: Expr, trial: Expr| &best + (cost(&best) - cost(&trial)).step() * (trial - &best);
            trials.into_iter().reduce(better).expect("there are trials")
        };
        let mut trials = if most - least < FAR {
            // Where it dips may depend on the state.
            let gap = (most - least) / TRIALS as f64;
            let start = best_of((0..TRIALS).map(|j| (least + gap * (j as f64 + 0.5)).into()).collect());
            let bracket = [low.max(&start - gap), high.min(&start + gap)];
            vec![descend(start, bracket), low, high]
        } else {
            vec![descend(levers.inside(), [low, high])]
        };
        let stretches = self.convex_stretches([least, most], curvature);
        trials.extend(
            stretches.into_iter().map(|[from, start, to]| descend(start.into(), [from.into(), to.into()])),
        );
        best_of(trials)
    }

    /// Unless the objective of one control is convex throughout at a typical point, the stretches on which it is: the
    /// start of each, its lowest trial and its end. Each has at most one dip, whatever the slope of u is.
    fn convex_stretches(&self, [least, most]: [f64; 2], curvature: &Expr) -> Vec<[f64; 3]> {
        let origin = [least, most].into_iter().find(|own| own.abs() < FAR).unwrap_or(0.0);
        let point = |j: usize| match (j as f64 + 0.5) / SCANNED as f64 {
            share if most - least < FAR => least + share * (most - least),
            share => origin + (REACH * (2.0 * share - 1.0)).sinh() / REACH,
        };
        let points = Vec::from_iter((0..SCANNED).map(point).filter(|own| (least..most).contains(own)));
        let outputs = [&self.objective.outputs[0], curvature].map(self.typical);
        let mut scan = Function { inputs: [self.control().clone()], outputs }.compile().single();
        let readings = Vec::from_iter(points.iter().map(|&point| scan.run([&[point]]).map(|own| own[0])));
        let is_concave = |j: &usize| readings[*j][1] < 0.0;
        let places = Vec::from_iter((0..points.len()).filter(|&j| readings[j][0].abs() < FAR));
        let runs = places
            .chunk_by(|a, b| is_concave(a) == is_concave(b))
            .filter(|run| run.len() < places.len() && !is_concave(&run[0]));
        let stretch = |run: &[usize]| {
            let lowest = run.iter().min_by(|&&a, &&b| readings[a][0].total_cmp(&readings[b][0]))?;
            let before = run[0].checked_sub(1).map_or(least, |j| points[j]);
            Some([before, points[*lowest], points.get(run[run.len() - 1] + 1).copied().unwrap_or(most)])
        };
        let mut stretches = Vec::from_iter(runs.filter_map(stretch));
        stretches.sort_by(|a, b| (a[1] - origin).abs().total_cmp(&(b[1] - origin).abs()));
        stretches.truncate(MOST_STRETCHES);
        stretches
    }

    /// Newton's method for each control by itself. A step that leaves the bracket halves it instead.
    fn newton(
        &self,
        levers: &Levers,
        [slope, curvature]: [&Expr; 2],
        mut values: Expr,
        [mut low, mut high]: [Expr; 2],
    ) -> Expr {
        for _ in 0..BRACKETED_STEPS {
            let (slope, curvature) = (self.at(slope, &values), self.at(curvature, &values));
            let rises = slope.step();
            (low, high) = (&rises * low + (1.0 - &rises) * &values, (1.0 - &rises) * high + &rises * &values);
            // Without a bound, a step may at most multiply the control's size.
            let reach = 4.0 * values.abs() + 1.0;
            let far = &rises * low.max(&values - &reach) + (1.0 - &rises) * high.min(&values + &reach);
            // It leaves the top of a hump too.
            let (room, wanted) =
                ((&far - &values).abs(), (slope.abs() + (-&curvature).max(0.0)) / curvature.max(1.0 / FAR));
            // Towards a bound of the control itself, it goes most of the way.
            let is_bound = (-(&far - Expr::constant(&levers.low))
                .abs()
                .min((&far - Expr::constant(&levers.high)).abs()))
            .step();
            let fits = (&room - &wanted).step();
            let length = &fits * wanted.min(&room) + (1.0 - &fits) * (0.5 + 0.25 * is_bound) * room;
            values = values + (1.0 - 2.0 * rises) * length;
        }
        values
    }
}

/// The least point of a quadratic with this slope at `values` and these columns of its Hessian, a control at a time.
fn swept(levers: &Levers, mut values: Expr, mut slope: Expr, columns: &[Expr]) -> Expr {
    for (j, column) in columns.iter().enumerate().cycle().take(SWEEPS * columns.len()) {
        let own = Levers {
            low: vec![levers.low[j]],
            high: vec![levers.high[j]],
            to_controls: Operator::identity(1),
            from_controls: Operator::identity(1),
        };
        let before = values.select([j]);
        let change = own.least(&before, &slope.select([j]), &column.select([j])) - before;
        (values, slope) = (values + change.embed(j, columns.len()), slope + change * column);
    }
    levers.clipped(&values)
}

/// The matrix of a symmetric linear map.
pub(crate) fn matrix_of(map: &Function<1>) -> DMatrix<f64> {
    let (program, p, mut scratch) = (map.compile(), map.inputs[0].width(), Vec::new());
    let mut entries = vec![0.0; p * p];
    for (first, rows) in (0..p).step_by(LANES).zip(entries.chunks_mut(LANES * p)) {
        block::unpack(program.run([&block::unit_vectors(p, first)], &mut scratch)[0], rows);
    }
    DMatrix::from_vec(p, p, entries)
}
