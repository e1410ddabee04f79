//! The semigroup S(t) = exp(tA), and the other functions of A that exponential steppers need.

use std::sync::Arc;

use hilbert::dense::Spectrum;
use hilbert::nalgebra::{Complex, DMatrix};
use hilbert::{Entry, Operator, check_dense};

use crate::doubling::{Buildup, Exponential, exponential};
use crate::error::{Result, check_range, check_size};
use crate::linear::assembled;
use crate::memo::Memo;

/// The semigroup of a generator. Modes that A does not couple stay apart, so a diagonal A, the
/// wave and the shift all cost O(modes).
#[derive(Clone, Debug)]
pub struct Semigroup {
    generator: Operator,
    /// Each mode that no other is coupled to, with its eigenvalue.
    lone: Vec<(usize, f64)>,
    groups: Arc<[Group]>,
    /// The fields of each [`Flow`], in order.
    flows: Memo,
}

/// Modes that A couples, with its matrix on them.
#[derive(Clone, Debug)]
struct Group {
    modes: Vec<usize>,
    matrix: DMatrix<f64>,
    is_symmetric: bool,
    /// Without it, each function of the matrix takes dozens of products.
    spectrum: Option<Spectrum>,
}

/// The functions of hA that one step of length h uses.
#[derive(Clone, Debug)]
pub struct Flow {
    /// S(h).
    pub whole: Operator,
    /// S(h/2).
    pub half: Operator,
    /// φ₁(hA), the mean of S over the step.
    pub phi_1: Operator,
    /// φ₂(hA) = ∫ S((1 − r)h) r dr over (0, 1).
    pub phi_2: Operator,
    /// What carries an increment of noise to the end of the step with no further random numbers:
    /// √φ₁(2hA) where A is symmetric, which is exact for noise that commutes with A, and S(h/2) elsewhere.
    pub filter: Operator,
}

/// eᶻ, but 0 where it is below the rounding of 1. Such numbers would make subnormal ones, which are slow.
fn exp(z: Complex<f64>) -> Complex<f64> {
    if z.re < -40.0 { 0.0.into() } else { z.exp() }
}

/// φ₁(z), the mean of exp(rz) over r in (0, 1).
pub(crate) fn mean_exponential(z: f64) -> f64 {
    if z == 0.0 { 1.0 } else { z.exp_m1() / z }
}

/// The five functions of [`Flow`], of one number. The last is that for a symmetric generator.
fn functions(z: Complex<f64>) -> [Complex<f64>; 5] {
    let whole = exp(z);
    // Near 0 the quotients cancel, and a series is exact.
    let (phi_1, phi_2) = if z.norm_sqr() < 0.01 {
        let phi_2 = (3..=11).rev().fold(Complex::from(1.0), |tail, j| 1.0 + z * tail / f64::from(j)) / 2.0;
        (1.0 + z * phi_2, phi_2)
    } else {
        let phi_1 = (whole - 1.0) * z.finv();
        (phi_1, (phi_1 - 1.0) * z.finv())
    };
    [whole, exp(z / 2.0), phi_1, phi_2, (phi_1 * (whole + 1.0) / 2.0).re.sqrt().into()]
}

/// Whether a matrix equals its transpose, up to rounding.
pub(crate) fn is_symmetric(matrix: &DMatrix<f64>) -> bool {
    (matrix - matrix.transpose()).amax() <= 1e-12 * matrix.amax()
}

impl Group {
    fn new(modes: Vec<usize>, matrix: DMatrix<f64>) -> Self {
        let is_symmetric = is_symmetric(&matrix);
        let spectrum = match modes.len() {
            _ if is_symmetric => Spectrum::symmetric(&matrix),
            ..=8 => None,
            _ => Spectrum::general(&matrix),
        };
        Self { modes, matrix, is_symmetric, spectrum }
    }

    /// S(t).
    fn at(&self, t: f64) -> DMatrix<f64> {
        match &self.spectrum {
            Some(spectrum) => spectrum.function(|a| exp(a * t)),
            None => exponential(&self.matrix, t),
        }
    }

    /// The five functions of [`Flow`].
    fn functions(&self, h: f64) -> [DMatrix<f64>; 5] {
        let Some(spectrum) = &self.spectrum else {
            let (Exponential { whole, phi_1, phi_2 }, half) = Exponential::new(&self.matrix, h);
            return [whole, half.clone(), phi_1, phi_2, half];
        };
        let function = |index: usize| spectrum.function(|a| functions(a * h)[index]);
        let [whole, half, phi_1, phi_2] = std::array::from_fn(function);
        let filter = if self.is_symmetric { function(4) } else { half.clone() };
        [whole, half, phi_1, phi_2, filter]
    }

    /// Its eigenvalues. If they cannot be found, it counts as an oscillation as fast as its norm.
    fn eigenvalues(&self) -> Vec<Complex<f64>> {
        match &self.spectrum {
            Some(spectrum) => spectrum.values().to_vec(),
            None => match self.matrix.clone().try_schur(1e-12, 1000 * self.modes.len()) {
                Some(schur) => schur.complex_eigenvalues().as_slice().to_vec(),
                None => vec![Complex::new(0.0, self.matrix.norm())],
            },
        }
    }
}

/// The sets of modes that the entries connect.
pub(crate) fn coupled_sets(dimension: usize, entries: &[Entry]) -> Vec<Vec<usize>> {
    let mut parent: Vec<_> = (0..dimension).collect();
    fn root(parent: &mut [usize], mut i: usize) -> usize {
        while parent[i] != i {
            parent[i] = parent[parent[i]];
            i = parent[i];
        }
        i
    }
    for &(i, j, _) in entries {
        let (a, b) = (root(&mut parent, i), root(&mut parent, j));
        parent[a.max(b)] = a.min(b);
    }
    let mut sets = vec![Vec::new(); dimension];
    (0..dimension).for_each(|i| sets[root(&mut parent, i)].push(i));
    sets.retain(|set| !set.is_empty());
    sets
}

impl Semigroup {
    /// The semigroup that a square operator generates.
    pub fn new(generator: &Operator) -> Result<Self> {
        let (dimension, entries) = (generator.rows(), generator.entries());
        check_size("a row of the generator", generator.columns(), dimension)?;
        let (sets, mut place) = (coupled_sets(dimension, &entries), vec![(0, 0); dimension]);
        let mut matrices = Vec::new();
        for (set, modes) in sets.iter().enumerate() {
            check_dense(modes.len(), 16 * modes.len())?;
            modes.iter().enumerate().for_each(|(i, &mode)| place[mode] = (set, i));
            matrices.push(DMatrix::<f64>::zeros(modes.len(), modes.len()));
        }
        entries.iter().for_each(|&(i, j, a)| matrices[place[i].0][(place[i].1, place[j].1)] += a);

        let (mut lone, mut groups) = (Vec::new(), Vec::new());
        for (modes, matrix) in sets.into_iter().zip(matrices) {
            match modes[..] {
                [mode] => lone.push((mode, matrix[0])),
                _ => groups.push(Group::new(modes, matrix)),
            }
        }
        Ok(Self { generator: generator.clone(), lone, groups: groups.into(), flows: Memo::default() })
    }

    pub(crate) fn generator(&self) -> &Operator {
        &self.generator
    }

    /// Whether this is its generator.
    pub(crate) fn is_of(&self, generator: &Operator) -> bool {
        self.generator.rows() == generator.rows() && self.generator.entries() == generator.entries()
    }

    pub(crate) fn is_diagonal(&self) -> bool {
        self.groups.is_empty()
    }

    pub(crate) fn is_symmetric(&self) -> bool {
        self.groups.iter().all(|group| group.is_symmetric)
    }

    /// Each set of modes that A couples to no others, with its matrix on them.
    pub(crate) fn blocks(&self) -> impl Iterator<Item = (Vec<usize>, DMatrix<f64>)> {
        let lone = self.lone.iter().map(|&(mode, a)| (vec![mode], DMatrix::from_element(1, 1, a)));
        lone.chain(self.groups.iter().map(|group| (group.modes.clone(), group.matrix.clone())))
    }

    fn eigenvalues(&self) -> impl Iterator<Item = Complex<f64>> {
        self.lone.iter().map(|&(_, a)| a.into()).chain(self.groups.iter().flat_map(Group::eigenvalues))
    }

    /// The largest rate at which a mode decays, or 0.
    pub(crate) fn fastest_decay(&self) -> f64 {
        self.eigenvalues().map(|a| -a.re).fold(0.0, f64::max)
    }

    /// S(t), for t ≥ 0.
    pub fn at(&self, t: f64) -> Result<Operator> {
        check_range("the time step", t, t >= 0.0, "at least 0")?;
        let [whole] = self.flows.get(t, || self.operators(|a| [exp((a * t).into())], |group| [group.at(t)]));
        Ok(whole)
    }

    /// The functions of hA, for h ≥ 0.
    pub fn flow(&self, h: f64) -> Result<Flow> {
        check_range("the time step", h, h >= 0.0, "at least 0")?;
        let compute = || self.operators(|a| functions((a * h).into()), |group| group.functions(h));
        let [whole, half, phi_1, phi_2, filter] = self.flows.get(h, compute);
        Ok(Flow { whole, half, phi_1, phi_2, filter })
    }

    /// Functions of A, from their values on each lone mode and on each group.
    fn operators<const N: usize>(
        &self,
        of_lone: impl Fn(f64) -> [Complex<f64>; N],
        of_group: impl Fn(&Group) -> [DMatrix<f64>; N],
    ) -> [Operator; N] {
        let lone: Vec<_> = self.lone.iter().map(|&(mode, a)| (mode, of_lone(a))).collect();
        let groups: Vec<_> = self.groups.iter().map(|group| (&group.modes, of_group(group))).collect();
        std::array::from_fn(|f| {
            let blocks = groups.iter().flat_map(|(modes, matrices)| {
                let columns = modes.iter().zip(matrices[f].as_slice().chunks(modes.len()));
                columns.flat_map(|(&j, column)| modes.iter().zip(column).map(move |(&i, &a)| (i, j, a)))
            });
            let entries = lone.iter().map(|(mode, values)| (*mode, *mode, values[f].re)).chain(blocks);
            assembled(self.generator.rows(), self.generator.rows(), entries.collect())
        })
    }

    /// ∫ S(r) C S(r)* dr over (0, h): the covariance that noise of covariance C builds up.
    pub fn covariance(&self, generator: &Operator, c: &DMatrix<f64>, h: f64) -> Result<DMatrix<f64>> {
        check_range("the time step", h, h >= 0.0, "at least 0")?;
        for size in [generator.rows(), generator.columns(), c.nrows(), c.ncols()] {
            check_size("a side of the generator or the covariance", size, self.generator.rows())?;
        }
        Ok(Buildup::new(&generator.to_matrix(), c, h).covariance)
    }

    /// The largest step at which I + hA amplifies no mode much more than S(h) does: a damped mode
    /// must not grow, and an undamped one may gain 1% for each radian that it turns.
    pub fn euler_limit(&self) -> f64 {
        let limit = |re: f64, im: f64| {
            if re > 0.0 && im == 0.0 {
                f64::INFINITY
            } else {
                (2.0 * (-re).max(0.0) + 0.02 * im.abs()) / (re * re + im * im)
            }
        };
        // A zero eigenvalue gives NaN, which `min` passes over.
        self.eigenvalues().map(|a| limit(a.re, a.im)).fold(f64::INFINITY, f64::min)
    }
}
