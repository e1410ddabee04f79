//! A full quadratic form in the leading coordinates, by regression of the gradient on the state.

use hilbert::Operator;
use hilbert::dense::{product, symmetric_eigen};
use hilbert::nalgebra::{DMatrix, DVector};
use hilbert_expr::Expr;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::problem::Local;
use crate::value::features::Frame;
use crate::value::labelled::Table;
use crate::value::network::Training;

/// The most coordinates that it reads, and the fewest samples for each.
const MOST_INPUTS: usize = 256;
const SAMPLES_FOR_EACH: usize = 8;

/// Along directions in which the scaled states have a smaller variance, the form changes only in part.
const THIN: f64 = 1e-4;

/// l·g + g·Mg / 2, where g is the chosen coordinates less their centre.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Quadratic {
    /// In rising order.
    pub inputs: Vec<usize>,
    centre: Vec<f64>,
    linear: Vec<f64>,
    /// M, which is symmetric.
    matrix: Vec<f64>,
}

impl Quadratic {
    pub fn of(Local { state, gradient, hessian, .. }: &Local, frame: &Frame) -> Result<Self> {
        let from = frame.from.to_matrix();
        Ok(Self {
            inputs: (0..state.len()).collect(),
            centre: frame.to.apply(state.as_slice())?,
            linear: from.tr_mul(gradient).data.into(),
            matrix: product(&from.transpose(), &product(hessian, &from)).data.into(),
        })
    }

    pub fn matrix(&self) -> DMatrix<f64> {
        DMatrix::from_column_slice(self.inputs.len(), self.inputs.len(), &self.matrix)
    }

    pub fn suits(&self, dimension: usize) -> bool {
        let k = self.inputs.len();
        [self.centre.len(), self.linear.len(), self.matrix.len()] == [k, k, k * k]
            && self.inputs.is_sorted_by(|a, b| a < b)
            && self.inputs.iter().all(|&input| input < dimension)
    }

    pub fn graph(&self, coordinates: &Expr) -> Expr {
        if self.inputs.is_empty() {
            return 0.0.into();
        }
        let g = coordinates.select(self.inputs.iter().copied()) - Expr::constant(&self.centre);
        (g.apply(&Operator::dense(&(self.matrix() / 2.0))) + Expr::constant(&self.linear)).dot(&g)
    }

    /// The same function on other inputs and about another centre, but for the constant that it gives too.
    /// An input that is left out stays at its old centre.
    pub fn rebased(&self, inputs: &[usize], centre: &[f64]) -> (Self, f64) {
        let (k, before) = (inputs.len(), self.matrix());
        let places: Vec<_> = inputs.iter().map(|input| self.inputs.binary_search(input).ok()).collect();
        let matrix =
            DMatrix::from_fn(k, k, |i, j| places[i].zip(places[j]).map_or(0.0, |place| before[place]));
        let shift = DVector::from_fn(k, |i, _| places[i].map_or(0.0, |old| centre[i] - self.centre[old]));
        let (linear, bend) =
            (DVector::from_fn(k, |i, _| places[i].map_or(0.0, |old| self.linear[old])), &matrix * &shift);
        let constant = (&linear + &bend / 2.0).dot(&shift);
        let (linear, matrix) = ((linear + bend).data.into(), matrix.data.into());
        (Self { inputs: inputs.to_vec(), centre: centre.to_vec(), linear, matrix }, constant)
    }

    fn add(&mut self, weight: f64, linear: &[f64], matrix: &[f64]) {
        let pairs = self.linear.iter_mut().zip(linear).chain(self.matrix.iter_mut().zip(matrix));
        pairs.for_each(|(sum, term)| *sum += weight * term);
    }

    /// A weighted sum, as one form and a constant.
    pub fn sum(terms: &[(f64, &Self)]) -> (Self, f64) {
        let centres =
            terms.iter().flat_map(|(_, term)| term.inputs.iter().copied().zip(term.centre.iter().copied()));
        let (inputs, centre): (Vec<_>, Vec<_>) =
            centres.collect::<std::collections::BTreeMap<_, _>>().into_iter().unzip();
        let (mut sum, mut constant) = Self::default().rebased(&inputs, &centre);
        for (weight, term) in terms {
            let (term, own) = term.rebased(&inputs, &centre);
            sum.add(*weight, &term.linear, &term.matrix);
            constant += weight * own;
        }
        (sum, constant)
    }

    /// The most coordinates that it may read.
    pub fn room(training: &Training) -> usize {
        MOST_INPUTS.min(training.samples() / SAMPLES_FOR_EACH)
    }

    /// The same about the centre of a table, on the coordinates that matter there, and the constant.
    pub fn moved_to(&self, table: &Table, training: &Training) -> (Self, f64) {
        let inputs = table.scaling.leading(Self::room(training));
        let centre = table.scaling.law().centre;
        self.rebased(&inputs, &inputs.iter().map(|&k| centre[k]).collect::<Vec<_>>())
    }

    /// Takes up what it can of what `others` and it miss. It must have been [moved](Self::moved_to) there. It
    /// returns the fall in the loss, the mean miss of the value that is left, and the work.
    pub fn refit(
        &mut self,
        table: &Table,
        training: &Training,
        others: impl FnOnce(&Expr) -> Expr,
    ) -> [f64; 3] {
        let (k, lengths, size) = (self.inputs.len(), table.lengths(), table.scaling.size);
        let (units, chosen) =
            (Vec::from_iter(self.inputs.iter().map(|&k| lengths[k])), || self.inputs.iter().copied());
        let model = |x: &Expr| others(x) + self.graph(&x.apply(&training.frame.to));
        let (gram, work) = table.gram(training, model, |[coordinates, value, gradient]| {
            let scaled =
                (coordinates.select(chosen()) - Expr::constant(&self.centre)) / Expr::constant(&units);
            Expr::concat(&[scaled, gradient.select(chosen()), value.clone(), 1.0.into()])
        });
        // The best symmetric M has CM + MC = G + Gᵀ, where C is the states' covariance and G that with the misses.
        let (states, crossed) = (gram.view((0, 0), (k, k)).into_owned(), gram.view((k, 0), (k, k)));
        let Some((variances, axes)) = symmetric_eigen(&states) else { return [0.0, 0.0, work] };
        let turned = product(&product(&axes.transpose(), &(crossed + crossed.transpose())), &axes);
        let change =
            turned.map_with_location(|i, j, entry| entry / (variances[i] + variances[j] + 2.0 * THIN));
        let mean = gram.view((k, 2 * k + 1), (k, 1));
        let (gain, loss) =
            (change.dot(&turned) / 2.0, gram.view((k, k), (k, k)).trace() - mean.norm_squared());
        // James and Stein's rule. Pure noise would give half of this gain, or more if its tails are heavy.
        let share = (1.0 - loss * (k + 1) as f64 / training.samples() as f64 / gain).max(0.0);
        let change = share * product(&product(&axes, &change), &axes.transpose());
        let left = gram[(2 * k, 2 * k + 1)] - change.dot(&states) / 2.0;
        let linear: Vec<_> = mean.iter().zip(&units).map(|(mean, unit)| mean / unit).collect();
        let matrix =
            DMatrix::from_fn(k, k, |i, j| (change[(i, j)] + change[(j, i)]) / (2.0 * units[i] * units[j]));
        self.add(size, &linear, matrix.as_slice());
        [share * share * gain, size * left, work + 16.0 * k.pow(3) as f64]
    }
}
