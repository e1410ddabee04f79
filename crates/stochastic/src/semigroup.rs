//! The semigroup S(t) = exp(tA), and the other functions of A that exponential steppers need.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use hilbert::dense::{Spectrum, product};
use hilbert::nalgebra::{Complex, DMatrix};
use hilbert::{Entry, Operator, check_dense};

use crate::error::{Result, check_range, check_size};

/// The semigroup of a generator. Modes that A does not couple stay apart, so a diagonal A, the
/// wave and the shift all cost O(modes).
#[derive(Clone, Debug)]
pub struct Semigroup {
    generator: Operator,
    /// Each mode that no other is coupled to, with its eigenvalue.
    lone: Vec<(usize, f64)>,
    groups: Arc<[Group]>,
    /// Functions of hA, by h and by their place in a flow. A solve asks for each again and again.
    known: Arc<Mutex<Known>>,
}

type Known = BTreeMap<(u64, usize), Operator>;

/// The cost of all known functions, about 12 bytes each, past which those that nobody holds are forgotten.
const REMEMBERED: usize = 1 << 22;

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
    /// What carries an increment of noise to the end of the step: √φ₁(2hA) where A is symmetric,
    /// which gives stiff modes their exact variance, and S(h/2) elsewhere.
    pub filter: Operator,
}

/// The five functions of [`Flow`], of one number. The last is that for a symmetric generator.
fn functions(z: Complex<f64>) -> [Complex<f64>; 5] {
    // Entries this small would only make subnormal numbers, which are slow.
    let exp = |z: Complex<f64>| if z.re < -40.0 { 0.0.into() } else { z.exp() };
    let whole = exp(z);
    let (phi_1, phi_2) = if z.norm_sqr() < 0.01 {
        let phi_2 = (3..=11).rev().fold(Complex::from(1.0), |tail, j| 1.0 + z * tail / f64::from(j)) / 2.0;
        (1.0 + z * phi_2, phi_2)
    } else {
        let phi_1 = (whole - 1.0) * z.finv();
        (phi_1, (phi_1 - 1.0) * z.finv())
    };
    [whole, exp(z / 2.0), phi_1, phi_2, (phi_1 * (whole + 1.0) / 2.0).re.sqrt().into()]
}

/// The number of times to halve a matrix so that a short Taylor series is exact to rounding.
fn halvings(z: &DMatrix<f64>) -> i32 {
    (z.norm().log2().ceil() as i32).clamp(-2, 200) + 3
}

impl Group {
    fn new(modes: Vec<usize>, matrix: DMatrix<f64>) -> Self {
        let is_symmetric = (&matrix - matrix.transpose()).amax() <= 1e-12 * matrix.amax();
        let spectrum = match modes.len() {
            _ if is_symmetric => Spectrum::symmetric(&matrix),
            ..=8 => None,
            _ => Spectrum::general(&matrix),
        };
        Self { modes, matrix, is_symmetric, spectrum }
    }

    /// The first `N` of the functions of [`Flow`].
    fn functions<const N: usize>(&self, h: f64) -> [DMatrix<f64>; N] {
        let Some(spectrum) = &self.spectrum else { return self.by_doubling(h) };
        std::array::from_fn(|f| {
            const HALF: usize = 1;
            const FILTER: usize = 4;
            let f = if f == FILTER && !self.is_symmetric { HALF } else { f };
            spectrum.function(|a| functions(a * h)[f])
        })
    }

    /// The same, from a Taylor series over a short time, doubled again and again.
    fn by_doubling<const N: usize>(&self, h: f64) -> [DMatrix<f64>; N] {
        let (one, count) =
            (DMatrix::<f64>::identity(self.modes.len(), self.modes.len()), halvings(&(&self.matrix * h)));
        // Powers of a banded or stiff matrix are full of numbers whose products would be subnormal.
        let times = |a: &DMatrix<f64>, b: &DMatrix<f64>| {
            if a.len() <= 64 { a * b } else { product(a, b).map(|x| if x.abs() < 1e-100 { 0.0 } else { x }) }
        };
        let z = &self.matrix * (h / 2f64.powi(count));
        let mut phi_2 =
            (3..=11).rev().fold(one.clone(), |tail, j| &one + times(&z, &tail) / f64::from(j)) / 2.0;
        let mut phi_1 = &one + times(&z, &phi_2);
        let (mut whole, mut half) = (&one + times(&z, &phi_1), one.clone());
        for _ in 0..count {
            if N > 2 {
                let lifted = &whole + &one;
                phi_2 = (times(&lifted, &phi_2) + &phi_1) / 4.0;
                phi_1 = times(&lifted, &phi_1) / 2.0;
            }
            (whole, half) = (times(&whole, &whole), whole);
        }
        let mut all = [whole, half.clone(), phi_1, phi_2, half].into_iter();
        std::array::from_fn(|_| all.next().expect("a flow has five functions"))
    }
}

/// The sets of modes that the entries connect.
fn components(dimension: usize, entries: &[Entry]) -> Vec<Vec<usize>> {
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
    let mut sets = BTreeMap::<usize, Vec<usize>>::new();
    (0..dimension).for_each(|i| sets.entry(root(&mut parent, i)).or_default().push(i));
    sets.into_values().collect()
}

impl Semigroup {
    /// The semigroup that a square operator generates.
    pub fn new(generator: &Operator) -> Result<Self> {
        let (dimension, entries) = (generator.rows(), generator.entries());
        check_size("a row of the generator", generator.columns(), dimension)?;
        let (sets, mut place) = (components(dimension, &entries), vec![(0, 0); dimension]);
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
        Ok(Self { generator: generator.clone(), lone, groups: groups.into(), known: Arc::default() })
    }

    /// Whether this is its generator.
    pub(crate) fn is_of(&self, generator: &Operator) -> bool {
        self.generator.rows() == generator.rows() && self.generator.entries() == generator.entries()
    }

    /// S(t), for t ≥ 0.
    pub fn at(&self, t: f64) -> Result<Operator> {
        self.functions(t).map(|[whole]| whole)
    }

    /// The functions of hA, for h ≥ 0.
    pub fn flow(&self, h: f64) -> Result<Flow> {
        let [whole, half, phi_1, phi_2, filter] = self.functions(h)?;
        Ok(Flow { whole, half, phi_1, phi_2, filter })
    }

    /// The first `N` of the functions of [`Flow`].
    fn functions<const N: usize>(&self, h: f64) -> Result<[Operator; N]> {
        check_range("the time step", h, h >= 0.0, "at least 0")?;
        let (key, known) =
            (|f| (h.to_bits(), f), || self.known.lock().unwrap_or_else(PoisonError::into_inner));
        let found: Vec<_> = known().range(key(0)..key(N)).map(|(_, operator)| operator.clone()).collect();
        Ok(found.try_into().unwrap_or_else(|_| {
            let (new, mut known) = (self.computed::<N>(h), known());
            if known.len() * new.iter().map(Operator::cost).fold(1000, usize::max) > REMEMBERED {
                known.retain(|_, operator| operator.is_shared());
            }
            // One that is in use stands, so that graphs see its uses to be equal whatever threads do.
            std::array::from_fn(|f| known.entry(key(f)).or_insert_with(|| new[f].clone()).clone())
        }))
    }

    fn computed<const N: usize>(&self, h: f64) -> [Operator; N] {
        let lone: Vec<_> = self.lone.iter().map(|&(mode, a)| (mode, functions((a * h).into()))).collect();
        let groups: Vec<_> =
            self.groups.iter().map(|group| (&group.modes, group.functions::<N>(h))).collect();
        let (n, coupled) =
            (self.generator.rows(), self.groups.iter().map(|group| group.matrix.len()).sum::<usize>());
        std::array::from_fn(|f| {
            let blocks = groups.iter().flat_map(|(modes, matrices)| {
                let columns = modes.iter().zip(matrices[f].as_slice().chunks(modes.len()));
                columns.flat_map(|(&j, column)| modes.iter().zip(column).map(move |(&i, &a)| (i, j, a)))
            });
            let entries = lone.iter().map(|(mode, values)| (*mode, *mode, values[f].re)).chain(blocks);
            if n > 8 && coupled > n * n / 8 {
                let mut matrix = DMatrix::zeros(n, n);
                entries.for_each(|(i, j, a)| matrix[(i, j)] = a);
                Operator::dense(&matrix)
            } else {
                Operator::sparse(n, n, entries).expect("the entries are of the generator's modes")
            }
        })
    }

    /// ∫ S(r) C S(r)* dr over (0, h): the covariance that noise of covariance C builds up.
    pub fn covariance(&self, generator: &Operator, c: &DMatrix<f64>, h: f64) -> Result<DMatrix<f64>> {
        let a = generator.to_matrix();
        let count = halvings(&(&a * h));
        let mut span = h / 2f64.powi(count);
        let lyapunov = |m: &DMatrix<f64>| product(&a, m) + product(m, &a.transpose());
        let mut total =
            (2..=12).rev().fold(c.clone(), |tail, j| c + lyapunov(&tail) * (span / f64::from(j))) * span;
        for _ in 0..count {
            let s = self.at(span)?.to_matrix();
            total += product(&product(&s, &total), &s.transpose());
            span *= 2.0;
        }
        Ok(total)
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
        let coupled = self.groups.iter().flat_map(|group| match &group.spectrum {
            Some(spectrum) => spectrum.values().iter().map(|a| limit(a.re, a.im)).collect(),
            None => match group.matrix.clone().try_schur(1e-12, 1000 * group.modes.len()) {
                Some(schur) => schur.complex_eigenvalues().iter().map(|a| limit(a.re, a.im)).collect(),
                None => vec![limit(0.0, group.matrix.norm())],
            },
        });
        // A zero eigenvalue gives NaN, which `min` passes over.
        self.lone.iter().map(|&(_, a)| limit(a, 0.0)).chain(coupled).fold(f64::INFINITY, f64::min)
    }
}
