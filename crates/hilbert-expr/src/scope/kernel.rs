//! The covariance or the integral operator whose kernel is a term in `s` and `r`.

use std::cell::RefCell;

use hilbert::nalgebra::DMatrix;
use hilbert::{Block, Covariance, LANES, Operator, block};

use super::Scope;
use super::weights::Weights;
use crate::{Error, Expr, Function, Program, Result, Term, Variable};

/// Samples of a kernel may miss a piece below this share of the interval.
const NARROW: f64 = 1.0 / 256.0;

/// A variance with more narrow pieces than this is rough enough for samples to see that it is.
const MAX_CUTS: usize = 1024;

impl Scope {
    /// The covariance whose kernel is a field in `s` and [`Variable::R`].
    pub fn covariance(self, kernel: &Term) -> Result<Covariance> {
        let cuts = if self.basis.axes().len() == 1 { self.narrow_features(kernel)? } else { Vec::new() };
        Ok(Covariance::from_cut_kernel(&self.basis, &cuts, self.sampler(kernel)?)?)
    }

    /// The Galerkin matrix of f ↦ ∫ kernel(s, r) f(r) dr.
    pub(super) fn integral_operator(&self, kernel: &Term) -> Result<Operator> {
        Ok(self.basis.integral_operator(self.sampler(kernel)?)?)
    }

    /// What gives the matrix of a kernel's values, for two lists of points.
    fn sampler(&self, kernel: &Term) -> Result<impl Fn(&[f64], &[f64]) -> DMatrix<f64>> {
        let has_inputs = self.bound.iter().any(|(_, value)| value.as_constant().is_none());
        if has_inputs && !kernel.uses_only(&[Variable::S, Variable::R, Variable::K]) {
            return Err(Error::Varies);
        }
        let axes = self.basis.axes().len();
        let r = Expr::input(axes);
        let coordinates = Variable::SECOND_POINT.into_iter().take(axes).enumerate();
        let scope = coordinates.fold(self.on(self.basis), |scope, (a, name)| scope.with(name, r.select([a])));
        let compile = move |points: &[f64]| -> Result<Program<1>> {
            Ok(Function { inputs: [r.clone()], outputs: [scope.values(kernel, points)?] }.compile())
        };
        // The same first points come many times in a row, so their program is kept.
        let last = RefCell::new((vec![0.0; axes], compile(&vec![0.0; axes])?));
        Ok(move |points: &[f64], seconds: &[f64]| {
            if last.borrow().0 != points {
                // The term has a meaning at one point, and so at all of them.
                let Ok(program) = compile(points) else { return DMatrix::zeros(0, 0) };
                last.replace((points.to_vec(), program));
            }
            columns(&last.borrow().1, points.len() / axes, seconds)
        })
    }

    /// The ends of the narrow pieces of the variance q(s, s). As q(s, r)² ≤ q(s, s) q(r, r), a
    /// kernel has no peak at a place where its variance has none.
    fn narrow_features(&self, kernel: &Term) -> Result<Vec<f64>> {
        let ends = Weights::of_whole(self, 0, kernel, false)?.partition.ends;
        let narrow = ends.windows(2).filter(|piece| piece[1] - piece[0] < NARROW * self.basis.length());
        let mut cuts: Vec<_> = narrow.flatten().copied().collect();
        cuts.dedup();
        Ok(if cuts.len() <= MAX_CUTS { cuts } else { Vec::new() })
    }
}

/// The matrix whose columns, of `rows` numbers, are the outputs of a program at some points.
fn columns(program: &Program<1>, rows: usize, points: &[f64]) -> DMatrix<f64> {
    let [axes] = program.input_widths();
    let (mut scratch, mut matrix) = (Block::new(), DMatrix::zeros(rows, points.len() / axes));
    for (points, columns) in points.chunks(LANES * axes).zip(matrix.as_mut_slice().chunks_mut(LANES * rows)) {
        let mut row = block::zeros::<f64>(axes);
        block::pack(points, &mut row);
        block::unpack(program.run([&row], &mut scratch)[0], columns);
    }
    matrix
}
