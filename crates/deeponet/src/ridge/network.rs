//! The weights of a ridge network, their algebra, and its graph.

use hilbert::Operator;
use hilbert_expr::{Expr, Unary};
use serde::{Deserialize, Serialize};

/// c + Σ (l_k + q_k g_k) g_k + Σ a_j softplus(w_j · g + b_j), where g is the chosen features less
/// their centre.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ridge {
    /// Which features it reads, in rising order.
    pub inputs: Vec<usize>,
    /// The centre of each input.
    pub centre: Vec<f64>,
    /// c.
    pub constant: f64,
    /// l.
    pub linear: Vec<f64>,
    /// q.
    pub square: Vec<f64>,
    /// a.
    pub outer: Vec<f64>,
    /// w_j and then b_j, for each unit in turn.
    pub inner: Vec<f64>,
}

impl Ridge {
    /// The number of units.
    pub fn width(&self) -> usize {
        self.outer.len()
    }

    /// Each unit's w_j followed by its b_j.
    pub fn units(&self) -> impl Iterator<Item = &[f64]> {
        self.inner.chunks(self.inputs.len() + 1)
    }

    /// The weight of input k in unit j, both counted from 0.
    pub fn weight(&self, j: usize, k: usize) -> f64 {
        self.inner[j * (self.inputs.len() + 1) + k]
    }

    /// Whether its lists have sizes that agree, and it reads none but this many features.
    pub fn is_valid(&self, features: usize) -> bool {
        let d = self.inputs.len();
        [&self.centre, &self.linear, &self.square].iter().all(|list| list.len() == d)
            && self.inner.len() == self.width() * (d + 1)
            && self.inputs.is_sorted_by(|a, b| a < b)
            && self.inputs.last().is_some_and(|&last| last < features)
    }

    /// The same function on other inputs and about another centre. An input that is left out stays
    /// at its old centre.
    pub fn rebased(&self, inputs: &[usize], centre: &[f64]) -> Self {
        let d = inputs.len();
        let mut new = Self {
            inputs: inputs.to_vec(),
            centre: centre.to_vec(),
            constant: self.constant,
            linear: vec![0.0; d],
            square: vec![0.0; d],
            outer: self.outer.clone(),
            inner: self
                .units()
                .flat_map(|unit| std::iter::repeat_n(0.0, d).chain(unit.last().copied()))
                .collect(),
        };
        for (k, input) in inputs.iter().enumerate() {
            let Ok(old) = self.inputs.binary_search(input) else { continue };
            let (shift, l, q) = (centre[k] - self.centre[old], self.linear[old], self.square[old]);
            new.constant += (l + q * shift) * shift;
            (new.linear[k], new.square[k]) = (l + 2.0 * q * shift, q);
            for (unit, before) in new.inner.chunks_mut(d + 1).zip(self.units()) {
                unit[k] = before[old];
                unit[d] += before[old] * shift;
            }
        }
        new
    }

    /// The network g ↦ `factor` × self(`scale` × g).
    pub fn scaled(mut self, scale: &[f64], factor: f64) -> Self {
        self.constant *= factor;
        self.linear.iter_mut().zip(scale).for_each(|(l, s)| *l *= factor * s);
        self.square.iter_mut().zip(scale).for_each(|(q, s)| *q *= factor * s * s);
        self.outer.iter_mut().for_each(|a| *a *= factor);
        self.inner
            .chunks_mut(scale.len() + 1)
            .for_each(|unit| unit.iter_mut().zip(scale).for_each(|(w, s)| *w *= s));
        self
    }

    /// A weighted sum of networks, as one network.
    pub fn sum(terms: &[(f64, &Self)]) -> Self {
        let centres = terms
            .iter()
            .rev()
            .flat_map(|(_, term)| term.inputs.iter().copied().zip(term.centre.iter().copied()));
        let (inputs, centre): (Vec<_>, Vec<_>) =
            centres.collect::<std::collections::BTreeMap<_, _>>().into_iter().unzip();
        let mut sum = Self::default().rebased(&inputs, &centre);
        for (weight, term) in terms {
            let term = term.rebased(&inputs, &centre).scaled(&vec![1.0; inputs.len()], *weight);
            sum.constant += term.constant;
            sum.linear.iter_mut().zip(term.linear).for_each(|(sum, l)| *sum += l);
            sum.square.iter_mut().zip(term.square).for_each(|(sum, q)| *sum += q);
            sum.outer.extend(term.outer);
            sum.inner.extend(term.inner);
        }
        sum
    }

    /// θ: c, l, q, a, and then the units.
    pub fn parameters(&self) -> Vec<f64> {
        [&[self.constant][..], &self.linear, &self.square, &self.outer, &self.inner].concat()
    }

    pub(crate) fn set_parameters(&mut self, theta: &[f64]) {
        let lists = [&mut self.linear, &mut self.square, &mut self.outer, &mut self.inner];
        std::iter::once(&mut self.constant)
            .chain(lists.into_iter().flatten())
            .zip(theta)
            .for_each(|(old, new)| *old = *new);
    }

    /// The value as a graph, from the features that [`inputs`](Self::inputs) chooses, not yet centred.
    ///
    /// # Panics
    /// If `features` does not have one coordinate for each input.
    pub fn graph(&self, features: &Expr) -> Expr {
        assert_eq!(features.width(), self.inputs.len(), "a ridge network needs one feature for each input");
        let g = features - Expr::constant(&self.centre);
        let units = self.pre_activations(&g).unary(Unary::Softplus);
        units.dot(&Expr::constant(&self.outer)) + self.parabolas(&g)
    }

    /// All but the units as a graph, from the centred features g.
    ///
    /// # Panics
    /// If `centred` does not have one coordinate for each input.
    pub fn parabolas(&self, centred: &Expr) -> Expr {
        (Expr::constant(&self.square) * centred + Expr::constant(&self.linear)).dot(centred) + self.constant
    }

    /// w_j · g + b_j for each unit as a graph, from the centred features g.
    ///
    /// # Panics
    /// If `centred` does not have one coordinate for each input.
    pub fn pre_activations(&self, centred: &Expr) -> Expr {
        let d = self.inputs.len();
        let biases: Vec<_> = self.units().map(|unit| unit[d]).collect();
        centred.apply(&Operator::from_fn(self.width(), d, |j, k| self.weight(j, k))) + Expr::constant(&biases)
    }
}
