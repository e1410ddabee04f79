//! What control variates are made of.

use std::f64::consts::PI;

use hilbert::nalgebra::DMatrix;
use hilbert::{LANES, Operator, block};
use hilbert_expr::{Expr, Function, Unary};

use super::network::Passage;
use crate::error::Result;
use crate::problem::uneven;

/// Up to this many modes of noise, its strength is taken mode by mode.
const FEW_MODES: usize = 4;

/// A matrix, which is sparse if most of it is 0.
pub(crate) fn operator(matrix: &DMatrix<f64>) -> Result<Operator> {
    let entries = matrix
        .iter()
        .enumerate()
        .filter(|(_, value)| **value != 0.0)
        .map(|(at, &value)| (at % matrix.nrows(), at / matrix.nrows(), value));
    Ok(if entries.clone().count() > matrix.len() / 4 {
        Operator::dense(matrix)
    } else {
        Operator::sparse(matrix.nrows(), matrix.ncols(), entries)?
    })
}

/// How much stronger the noise is at `x` than at the typical state.
pub(super) fn noise_ratio(&Passage { context, t, x, .. }: &Passage, typical: &Expr) -> Expr {
    let model = &context.equation.model;
    // Modes that act against each other would cancel along one even direction.
    let m = model.noise_modes();
    let directions = if m <= FEW_MODES {
        (0..m).map(|k| Expr::from(1.0).embed(k, m)).collect()
    } else {
        vec![uneven(m, 0.0)]
    };
    let strength = |x: &Expr| {
        let noises = directions.iter().flat_map(|along| model.diffusion.call([&context.inside(t), x, along]));
        noises.fold(Expr::from(0.0), |sum, noise| sum + noise.dot(&noise)).sqrt()
    };
    if model.is_additive() { 1.0.into() } else { strength(x) * strength(typical).unary(Unary::Inverse) }
}

/// How the normals of a step move some linear readings of the state, by the step's derivative at a typical state.
pub(super) struct Moves {
    pub matrix: DMatrix<f64>,
    pub moved: Expr,
    /// What that is to be multiplied by at the sample's own state.
    pub strength: Expr,
}

impl Moves {
    pub fn of(passage: &Passage, read: impl FnOnce(&Expr) -> Expr) -> Result<Self> {
        let (typical, xi) =
            (Expr::constant(&passage.from.from.apply(&passage.law.centre)?), Expr::input(passage.diffusive));
        let end = read(&(passage.landing)(&typical, &xi));
        let adjoint = Function::new([end.width()], |[reading]| {
            Function { inputs: [xi.clone()], outputs: [end.pull_back(reading, &xi)] }
                .call([&Expr::zeros(xi.width())])
        });
        let (program, mut matrix, mut scratch) =
            (adjoint.compile(), DMatrix::zeros(end.width(), xi.width()), Vec::new());
        for first in (0..end.width()).step_by(LANES) {
            let [rows] = program.run([&block::unit_vectors(end.width(), first)], &mut scratch);
            for (mut column, row) in matrix.column_iter_mut().zip(rows) {
                let entries = column.iter_mut().skip(first).zip(row.0);
                entries.for_each(|(entry, value)| *entry = if value.is_finite() { value } else { 0.0 });
            }
        }
        let moved = passage.normals.select(0..xi.width()).apply(&operator(&matrix)?);
        Ok(Self { matrix, moved, strength: noise_ratio(passage, &typical) })
    }
}

/// Softplus units whose arguments move by normal numbers with mean 0.
pub(super) struct Shaken {
    /// The slope of each, averaged over its move.
    pub sigmoid: Expr,
    /// Hermite's terms of degrees 2 and 4 in the move of each, whose mean is exactly 0.
    pub even: Expr,
}

impl Shaken {
    pub fn new(argument: &Expr, moved: &Expr, variance: &Expr) -> Self {
        // A unit that is sharp beside the noise acts through its curvature averaged over that noise.
        let shrink = 1.0 / (1.0 + PI / 8.0 * variance.frozen());
        let blur = shrink.sqrt();
        let sigmoid = (argument * &blur).unary(Unary::Sigmoid);
        let (bend, square) = (&sigmoid - sigmoid.square(), moved.square());
        let fourth = (&square - 6.0 * variance) * &square + 3.0 * variance.square();
        let hermite = (square - variance) + (1.0 / 12.0 - 0.5 * &bend) * (shrink * fourth);
        Self { even: (0.5 * blur) * (bend * hermite), sigmoid }
    }
}
