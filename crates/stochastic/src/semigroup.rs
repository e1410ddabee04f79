//! The semigroup S(t) = exp(tA), and the other functions of A that exponential steppers need.

use std::collections::BTreeMap;

use hilbert::nalgebra::{DMatrix, DVector, SymmetricEigen};
use hilbert::{Entry, Operator, check_dense};

use crate::Result;
use crate::error::{check_range, check_size};

/// The semigroup of a generator. Modes that A does not couple stay apart, so a diagonal A, the
/// wave and the shift all cost O(modes).
#[derive(Clone, Debug)]
pub struct Semigroup {
    dimension: usize,
    /// Each mode that no other is coupled to, with its eigenvalue.
    lone: Vec<(usize, f64)>,
    groups: Vec<Group>,
}

#[derive(Clone, Debug)]
struct Group {
    modes: Vec<usize>,
    matrix: DMatrix<f64>,
    /// The eigenvalues and eigenvectors of a symmetric matrix.
    spectrum: Option<(DVector<f64>, DMatrix<f64>)>,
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

/// The five functions of [`Flow`], of one number.
fn functions(z: f64) -> [f64; 5] {
    let phi_1 = |z: f64| if z == 0.0 { 1.0 } else { z.exp_m1() / z };
    let phi_2 = if z.abs() < 1e-4 { 0.5 + z / 6.0 } else { (phi_1(z) - 1.0) / z };
    // Entries this small would only make subnormal numbers, which are slow.
    let exp = |z: f64| if z < -40.0 { 0.0 } else { z.exp() };
    [exp(z), exp(z / 2.0), phi_1(z), phi_2, phi_1(2.0 * z).sqrt()]
}

/// The number of times to halve a matrix so that a short Taylor series is exact to rounding.
fn halvings(z: &DMatrix<f64>) -> i32 {
    (z.norm().log2().ceil() as i32).clamp(-2, 200) + 3
}

impl Group {
    fn functions(&self, h: f64) -> [DMatrix<f64>; 5] {
        if let Some((values, vectors)) = &self.spectrum {
            return std::array::from_fn(|f| {
                vectors * DMatrix::from_diagonal(&values.map(|a| functions(a * h)[f])) * vectors.transpose()
            });
        }
        let (one, count) =
            (DMatrix::<f64>::identity(self.modes.len(), self.modes.len()), halvings(&(&self.matrix * h)));
        let z = &self.matrix * (h / 2f64.powi(count));
        let mut phi_2 = (3..=11).rev().fold(one.clone(), |tail, j| &one + &z * tail / f64::from(j)) / 2.0;
        let mut phi_1 = &one + &z * &phi_2;
        let (mut whole, mut half) = (&one + &z * &phi_1, one.clone());
        for _ in 0..count {
            let lifted = &whole + &one;
            phi_2 = (&lifted * phi_2 + &phi_1) / 4.0;
            phi_1 = lifted * phi_1 / 2.0;
            (whole, half) = (&whole * &whole, whole);
        }
        [whole, half.clone(), phi_1, phi_2, half]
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
            if let [mode] = modes[..] {
                lone.push((mode, matrix[0]));
                continue;
            }
            let is_symmetric = (&matrix - matrix.transpose()).amax() <= 1e-12 * matrix.amax();
            let eigen = is_symmetric
                .then(|| SymmetricEigen::try_new(matrix.clone(), 1e-15, 1000 * modes.len()))
                .flatten();
            groups.push(Group {
                modes,
                matrix,
                spectrum: eigen.map(|eigen| (eigen.eigenvalues, eigen.eigenvectors)),
            });
        }
        Ok(Self { dimension, lone, groups })
    }

    /// S(t), for t ≥ 0.
    pub fn at(&self, t: f64) -> Result<Operator> {
        Ok(self.flow(t)?.whole)
    }

    /// The functions of hA, for h ≥ 0.
    pub fn flow(&self, h: f64) -> Result<Flow> {
        check_range("the time step", h, h >= 0.0, "at least 0")?;
        let mut lists: [Vec<Entry>; 5] = Default::default();
        for &(mode, a) in &self.lone {
            lists.iter_mut().zip(functions(a * h)).for_each(|(list, value)| list.push((mode, mode, value)));
        }
        for group in &self.groups {
            for (list, matrix) in lists.iter_mut().zip(group.functions(h)) {
                let pairs = group.modes.iter().flat_map(|&j| group.modes.iter().map(move |&i| (i, j)));
                list.extend(pairs.zip(matrix.iter()).map(|((i, j), &a)| (i, j, a)));
            }
        }
        let [whole, half, phi_1, phi_2, filter] = lists.map(|list| {
            let is_dense = self.dimension > 8
                && list.len() > self.dimension * self.dimension / 8
                && !self.groups.is_empty();
            Operator::sparse(self.dimension, self.dimension, list)
                .map(|sparse| if is_dense { Operator::dense(&sparse.to_matrix()) } else { sparse })
        });
        Ok(Flow { whole: whole?, half: half?, phi_1: phi_1?, phi_2: phi_2?, filter: filter? })
    }

    /// ∫ S(r) C S(r)* dr over (0, h): the covariance that noise of covariance C builds up.
    pub fn covariance(&self, generator: &Operator, c: &DMatrix<f64>, h: f64) -> Result<DMatrix<f64>> {
        let a = generator.to_matrix();
        let count = halvings(&(&a * h));
        let mut span = h / 2f64.powi(count);
        let lyapunov = |m: &DMatrix<f64>| &a * m + m * a.transpose();
        let mut total =
            (2..=12).rev().fold(c.clone(), |tail, j| c + lyapunov(&tail) * (span / f64::from(j))) * span;
        for _ in 0..count {
            let s = self.at(span)?.to_matrix();
            total += &s * &total * s.transpose();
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
            Some((values, _)) => values.iter().map(|&a| limit(a, 0.0)).collect(),
            None => match group.matrix.clone().try_schur(1e-12, 1000 * group.modes.len()) {
                Some(schur) => schur.complex_eigenvalues().iter().map(|a| limit(a.re, a.im)).collect(),
                None => vec![limit(0.0, group.matrix.norm())],
            },
        });
        // A zero eigenvalue gives NaN, which `min` passes over.
        self.lone.iter().map(|&(_, a)| limit(a, 0.0)).chain(coupled).fold(f64::INFINITY, f64::min)
    }
}
