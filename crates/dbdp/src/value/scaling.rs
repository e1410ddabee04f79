//! Brings a node's features and labels to size 1, and chooses the coordinates that its network reads.

use deeponet::ridge::Ridge;
use hilbert_expr::{Expr, Function};

use crate::backend::Moments;
use crate::problem::or_one;
use crate::value::network::{Law, Training};

/// The share of the horizon's noise that is added to each coordinate's variance. It gives weight to
/// stiff modes, which vary little but count in z.
const NOISE_SHARE: f64 = 0.05;

/// A scale is at least this many roundings of its mean, or scaled samples would be rounding alone.
const ROUNDINGS: f64 = 1e3;

/// A network is also read at later times, where a reduction that decays fast is far larger. So its
/// scale is at least these shares of those at T and at the next node. One that has died away then
/// fades from the inputs, and its weights cannot overflow.
const LEAST_SHARES: [f64; 2] = [1e-4, 0.8];

/// The shortest length that the network takes as its unit, as a share of a scale.
const LEAST_ZOOM: f64 = 1e-3;

/// What is known of each sample, before scaling.
#[derive(Clone)]
pub(super) struct Columns<T> {
    pub value: T,
    pub reductions: T,
    pub coordinates: T,
    /// The label's gradient in the coordinates.
    pub gradient: T,
    /// Each reduction's gradient in the coordinates.
    pub tangents: T,
    /// How one draw of the noise moves the coordinates.
    pub noise: T,
}

impl<T> From<[T; 6]> for Columns<T> {
    fn from([value, reductions, coordinates, gradient, tangents, noise]: [T; 6]) -> Self {
        Self { value, reductions, coordinates, gradient, tangents, noise }
    }
}

impl<T> Columns<T> {
    pub fn each(&self) -> [&T; 6] {
        let Self { value, reductions, coordinates, gradient, tangents, noise } = self;
        [value, reductions, coordinates, gradient, tangents, noise]
    }
}

/// How the features and the value are brought to size 1.
#[derive(Clone)]
pub(super) struct Scaling {
    /// The number of reductions.
    pub reductions: usize,
    /// For every feature: the reductions, then the coordinates.
    centre: Vec<f64>,
    scale: Vec<f64>,
    /// The features that the network reads.
    inputs: Vec<usize>,
    /// The coordinates among those, from the most important.
    pub ranking: Vec<usize>,
    pub offset: f64,
    pub size: f64,
    /// The share of each scale that the network takes as its unit of length.
    pub zoom: f64,
}

impl Scaling {
    pub fn new(moments: &Columns<Moments>, training: &Training, later: Option<[&Law; 2]>) -> Self {
        let Columns { value, coordinates, gradient, tangents, noise, .. } = moments;
        let Training { context, sizes, .. } = *training;
        let (n, reductions) = (context.dimension(), training.frame.reductions.len());
        let resolution = ROUNDINGS * sizes.precision.epsilon();
        let of_coordinate = |k: usize| {
            let variance = coordinates.variance[k] + NOISE_SHARE * context.horizon() * noise.square(k);
            variance.sqrt().max(resolution * coordinates.mean[k].abs())
        };
        let floor = resolution / 10.0 * or_one((0..n).map(of_coordinate).fold(0.0, f64::max));
        let spread: Vec<_> = (0..n).map(|k| of_coordinate(k).max(floor)).collect();
        // How much a function with these gradients varies along coordinate k.
        let energy =
            |gradients: &Moments, first: usize, k: usize| gradients.square(first + k) * spread[k].powi(2);
        let of_reduction = |r: usize| {
            let variance =
                moments.reductions.variance[r].max((0..n).map(|k| energy(tangents, r * n, k)).sum());
            let own = or_one(variance.sqrt().max(resolution * moments.reductions.mean[r].abs()));
            let least =
                later.into_iter().flatten().zip(LEAST_SHARES).map(|(law, share)| share * law.reductions[r]);
            least.fold(own, f64::max)
        };

        // Leave out the coordinates along which u changes least.
        let energies: Vec<_> = (0..n).map(|k| energy(gradient, 0, k)).collect();
        let (total, mut ranked): (f64, Vec<_>) = (energies.iter().sum(), (0..n).collect());
        ranked.sort_by(|&a, &b| energies[b].total_cmp(&energies[a]));
        let mut left_out = 0.0;
        let negligible = ranked.iter().rev().take_while(|&&k| {
            left_out += energies[k];
            left_out <= sizes.neglect * total
        });
        ranked.truncate((n - negligible.count()).clamp(1, sizes.inputs));
        let mut chosen = ranked.clone();
        chosen.sort_unstable();

        // Near a jump of φ, a few noisy gradient labels would outweigh all the values. A kink's
        // gradients have up to three times the energy of its values.
        let is_steep = !context.roughness.is_smooth() && total > 0.0;
        let zoom = if is_steep { (3.0 * value.variance[0] / total).clamp(LEAST_ZOOM, 1.0) } else { 1.0 };
        let size = (value.variance[0] + zoom * zoom * total).sqrt();
        Self {
            reductions,
            centre: [&moments.reductions.mean[..reductions], &coordinates.mean].concat(),
            scale: (0..reductions).map(of_reduction).chain(spread.iter().copied()).collect(),
            inputs: (0..reductions).chain(chosen.iter().map(|k| reductions + k)).collect(),
            ranking: ranked.iter().map(|k| chosen.partition_point(|other| other < k)).collect(),
            offset: value.mean[0],
            size: or_one(size.max(resolution / 100.0 * value.mean[0].abs())),
            zoom,
        }
    }

    /// The most important coordinates, in rising order.
    pub fn leading(&self, count: usize) -> Vec<usize> {
        let coordinate = |place: &usize| self.inputs[self.reductions + place] - self.reductions;
        let mut leading: Vec<_> = self.ranking.iter().take(count).map(coordinate).collect();
        leading.sort_unstable();
        leading
    }

    /// The same with no more than this many coordinates.
    pub fn narrowed(&self, count: usize) -> Self {
        let mut places = Vec::from_iter(self.ranking.iter().copied().take(count));
        let ranking = places.iter().map(|own| places.iter().filter(|other| *other < own).count()).collect();
        places.sort_unstable();
        let coordinates = places.iter().map(|place| self.inputs[self.reductions + place]);
        Self { inputs: (0..self.reductions).chain(coordinates).collect(), ranking, ..self.clone() }
    }

    fn of_inputs(&self, list: &[f64]) -> Vec<f64> {
        self.inputs.iter().map(|&input| list[input]).collect()
    }

    /// The unit of length of each input.
    fn units(&self) -> Vec<f64> {
        self.of_inputs(&self.scale).iter().map(|scale| self.zoom * scale).collect()
    }

    pub fn law(&self) -> Law {
        let (reductions, scale) = self.scale.split_at(self.reductions);
        Law {
            centre: self.centre[self.reductions..].to_vec(),
            scale: scale.to_vec(),
            reductions: reductions.to_vec(),
        }
    }

    /// A network, or else the mean of the labels, in scaled units.
    pub fn apply(&self, network: Option<&Ridge>) -> Ridge {
        let mean = Ridge { constant: self.offset, ..Ridge::default() };
        let mut ridge = network.unwrap_or(&mean).rebased(&self.inputs, &self.of_inputs(&self.centre));
        ridge.constant -= self.offset;
        ridge.scaled(&self.units(), 1.0 / self.size)
    }

    /// A scaled network in the problem's own units.
    pub fn undo(&self, ridge: Ridge) -> Ridge {
        let mut ridge =
            ridge.scaled(&self.units().iter().map(|unit| 1.0 / unit).collect::<Vec<_>>(), self.size);
        ridge.constant += self.offset;
        ridge
    }

    /// The columns, of these widths ↦ what a fit reads, in the order of [`Labelled`](crate::backend::Labelled).
    pub fn function(&self, widths: [usize; 6]) -> Function<6, 4> {
        let (first, d) = (self.reductions, self.inputs.len());
        let chosen = || self.inputs[first..].iter().map(move |input| input - first);
        let (units, ones) = (self.units(), Expr::constant(&[1.0]).embed(d, d + 1));
        Function::new(widths, |columns| {
            let Columns { value, reductions, coordinates, gradient, tangents, .. } = columns.into();
            let mut features = coordinates.select(chosen()).embed(first, d);
            let mut scaled_tangents = tangents.clone();
            if first > 0 {
                features = features + reductions.embed(0, d);
                let ratios =
                    units[..first].iter().flat_map(|own| units[first..].iter().map(move |unit| unit / own));
                let rows = (0..first).flat_map(|r| chosen().map(move |k| r * coordinates.width() + k));
                scaled_tangents = tangents.select(rows) * Expr::constant(&ratios.collect::<Vec<_>>());
            }
            let inputs = (features - Expr::constant(&self.of_inputs(&self.centre))) / Expr::constant(&units);
            [
                inputs.embed(0, d + 1) + ones,
                (value - self.offset) / self.size,
                gradient.select(chosen()) * (Expr::constant(&units[first..]) / self.size),
                scaled_tangents,
            ]
        })
    }
}
