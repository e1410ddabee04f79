//! Routes that the scouts found, and mixtures of paths that follow them.

use hilbert::Operator;
use hilbert_expr::Expr;

/// The distance, in standard deviations, that the true noise covers well enough.
pub(super) const DISTANT: f64 = 3.5;

/// A vector in the modes of the noise at each time, which is constant on each of some legs.
#[derive(Clone, Debug)]
pub(crate) struct Route {
    /// The start and the length of each leg, and the vector on it.
    pub legs: Vec<((f64, f64), Vec<f64>)>,
    /// How many standard deviations of the noise it moves the state by.
    pub length: f64,
    /// Whether networks can learn u along it without losing it on the forward law.
    pub is_learnable: bool,
    /// Whether plain paths meet all that it does, though each only at some points of the field.
    pub is_familiar: bool,
}

fn square(vector: &[f64]) -> f64 {
    vector.iter().map(|value| value * value).sum()
}

impl Route {
    /// The mean vector over a span of time.
    pub fn over(&self, (t, h): (f64, f64)) -> Vec<f64> {
        let mut mean = vec![0.0; self.legs[0].1.len()];
        for ((start, length), vector) in &self.legs {
            let share = ((start + length).min(t + h) - start.max(t)).max(0.0) / h;
            mean.iter_mut().zip(vector).for_each(|(mean, value)| *mean += share * value);
        }
        mean
    }

    /// Its longest vector.
    pub fn strongest(&self) -> &[f64] {
        self.legs
            .iter()
            .map(|(_, vector)| vector)
            .max_by(|a, b| square(a).total_cmp(&square(b)))
            .map_or(&[], |vector| vector)
    }

    /// The time by which this share of its effort is spent.
    pub fn time_of(&self, share: f64) -> f64 {
        let effort = |((_, length), vector): &((f64, f64), Vec<f64>)| length * square(vector);
        let mut left = share * self.legs.iter().map(effort).sum::<f64>();
        let is_last = |leg: &&_| {
            left -= effort(leg);
            left <= 0.0
        };
        self.legs.iter().find(is_last).map_or(0.0, |((start, length), _)| start + length)
    }
}

/// Paths of which a share follow one of some routes each, in equal numbers.
pub(crate) struct Mixture {
    /// A row for each route: its mean over one step.
    vectors: Option<Operator>,
    share: f64,
    modes: usize,
}

impl Mixture {
    pub fn new<'a>(
        routes: impl Iterator<Item = &'a Route>,
        share: f64,
        span: (f64, f64),
        modes: usize,
    ) -> Self {
        let rows: Vec<_> = routes.map(|route| route.over(span)).collect();
        let vectors = (!rows.is_empty()).then(|| Operator::from_fn(rows.len(), modes, |r, k| rows[r][k]));
        Self { vectors, share, modes }
    }

    /// The vector of the route that a uniform number chooses less an `offset`, or else 0.
    pub fn vector(&self, choice: &Expr, offset: &Expr) -> Expr {
        let Some(vectors) = &self.vectors else { return Expr::zeros(self.modes) };
        let ends = |first: usize| {
            (first..first + vectors.rows()).map(|r| self.share * r as f64 / vectors.rows() as f64)
        };
        let [low, high] = [0, 1].map(|first| Expr::constant(&ends(first).collect::<Vec<_>>()));
        let chosen = (choice - low).step() - (choice - high).step();
        chosen.apply(&vectors.adjoint()) - chosen.sum() * offset
    }

    /// What a step of length `h` with these Brownian increments adds to the logarithm of each route's
    /// likelihood, when it shifts the noise by its vector less the `offset`.
    pub fn log_likelihoods(&self, increments: &Expr, h: f64, offset: &Expr) -> Expr {
        let Some(vectors) = &self.vectors else { return 0.0.into() };
        let efforts: Vec<_> =
            vectors.to_matrix().row_iter().map(|row| h / 2.0 * row.norm_squared()).collect();
        (increments + h * offset).apply(vectors)
            - Expr::constant(&efforts)
            - offset.dot(&(increments + h / 2.0 * offset))
    }

    /// The ratio of the true law to the mixture's. It is at most 1 / (1 − share).
    pub fn ratio(&self, log_likelihoods: &Expr) -> Expr {
        self.vectors.as_ref().map_or(1.0.into(), |vectors| {
            1.0 / (1.0 - self.share + self.share / vectors.rows() as f64 * log_likelihoods.exp().sum())
        })
    }
}
