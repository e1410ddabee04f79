//! Sines and cosines of the equation's own angles. Softplus units would need several for each period.

use hilbert::dense::Cholesky;
use hilbert::nalgebra::DMatrix;
use hilbert::{LANES, Operator, Row};
use hilbert_expr::{Expr, Function};
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::problem::Equation;
use crate::value::labelled::Table;
use crate::value::network::{Law, Passage, Training};

/// An angle counts if its deviation over the states is above this many radians.
const WIDE: f64 = 2.0;

/// The most angles, and the multiples of each.
const MOST_ANGLES: usize = 4;
const HARMONICS: [f64; 3] = [1.0, 2.0, 3.0];

/// The share of its own size by which each amplitude is held back, since near a point start they are all alike.
const DAMPING: f64 = 1e-4;

/// The deviation, in radians, of the window in Fourier's integral, and the share of the largest amplitude
/// below which a wave is not looked for.
const WINDOW: f64 = 3.5;
const FAINT: f64 = 0.1;

/// a cos(w·x) + b sin(w·x).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Wave {
    frequency: Vec<f64>,
    amplitudes: [f64; 2],
    /// Whether it is a wave of φ, whose angle is that of where the state is heading.
    is_carried: bool,
}

impl Wave {
    fn size(&self) -> f64 {
        self.amplitudes[0].hypot(self.amplitudes[1])
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Waves {
    /// The time of the frequencies.
    t: f64,
    pub waves: Vec<Wave>,
}

impl Waves {
    /// Silent waves in each angle of φ and ψ that is wide under this law.
    pub fn of(Equation { terminal, driver, problem, model, .. }: &Equation, law: &Law) -> Self {
        let (mut found, moves) = (Vec::new(), !model.generator.entries().is_empty());
        let of_terminal =
            terminal.outputs[0].frequencies(&terminal.inputs[0]).into_iter().map(|w| (w, moves));
        let of_driver = driver.outputs[0].frequencies(&driver.inputs[1]).into_iter().map(|w| (w, false));
        for angle in of_terminal.chain(of_driver) {
            let variance: f64 = angle.0.iter().zip(&law.scale).map(|(w, scale)| (w * scale).powi(2)).sum();
            if variance > WIDE * WIDE && found.len() < MOST_ANGLES && !found.contains(&angle) {
                found.push(angle);
            }
        }
        let waves = found.iter().flat_map(|(w, is_carried)| {
            let frequencies = HARMONICS.map(|multiple| w.iter().map(|w| multiple * w).collect());
            frequencies.map(|frequency| Wave { frequency, amplitudes: [0.0; 2], is_carried: *is_carried })
        });
        Self { t: problem.horizon, waves: waves.collect() }
    }

    pub fn suits(&self, dimension: usize) -> bool {
        self.waves.iter().all(|wave| wave.frequency.len() == dimension)
    }

    /// x ↦ the angle of each wave, of which there is at least one.
    pub fn angles(&self, x: &Expr) -> Expr {
        x.apply(&Operator::from_fn(self.waves.len(), x.width(), |j, k| self.waves[j].frequency[k]))
    }

    /// The value of each wave at these angles.
    pub fn each(&self, angles: &Expr) -> Expr {
        let [a, b] = [0, 1].map(|k| Vec::from_iter(self.waves.iter().map(|wave| wave.amplitudes[k])));
        Expr::constant(&a) * angles.cos() + Expr::constant(&b) * angles.sin()
    }

    pub fn graph(&self, x: &Expr) -> Expr {
        if self.waves.is_empty() { 0.0.into() } else { self.each(&self.angles(x)).sum() }
    }

    /// A weighted sum, in which equal frequencies are one wave.
    pub fn sum(terms: &[(f64, &Self)]) -> Self {
        let mut sum = Self::default();
        for (weight, wave) in
            terms.iter().flat_map(|(weight, own)| own.waves.iter().map(move |wave| (weight, wave)))
        {
            let amplitudes = wave.amplitudes.map(|amplitude| weight * amplitude);
            match sum.waves.iter_mut().find(|own| own.frequency == wave.frequency) {
                Some(own) => own.amplitudes = [0, 1].map(|k| own.amplitudes[k] + amplitudes[k]),
                None => sum.waves.push(Wave { amplitudes, ..wave.clone() }),
            }
        }
        sum
    }

    /// The same waves at the earlier time of a node.
    pub fn moved_to(mut self, Training { context, t, .. }: &Training) -> Result<Self> {
        for wave in self.waves.iter_mut().filter(|wave| wave.is_carried) {
            let heading = context.equation.model.semigroup.at((self.t - t).max(0.0))?;
            wave.frequency = heading.adjoint().apply(&wave.frequency)?;
        }
        Ok(Self { t: *t, ..self })
    }

    /// The same waves, with those that ψ adds to a label. Fourier's integral finds them, along a line through
    /// the typical state.
    pub fn with_source(&self, &Passage { to, law, driver, .. }: &Passage) -> Result<Self> {
        let (typical, mut waves) = (to.from.apply(&law.centre)?, self.clone());
        let program = Function::new([typical.len()], |[x]| [driver(x)]).compile();
        let loudest = self.waves.iter().map(Wave::size).fold(0.0, f64::max);
        let offsets = Row::from_fn(|i| 8.0 * WINDOW * ((i as f64 + 0.5) / LANES as f64 - 0.5));
        let window = Row::from_fn(|i| (-0.5 * (offsets[i] / WINDOW).powi(2)).exp());
        for wave in waves.waves.iter_mut().filter(|wave| wave.size() > FAINT * loudest) {
            let dot = |v: &[f64]| wave.frequency.iter().zip(v).map(|(w, v)| w * v).sum::<f64>();
            let along: Vec<_> =
                wave.frequency.iter().zip(&law.scale).map(|(w, scale)| w * scale * scale).collect();
            let (phase, rate) = (dot(&typical), dot(&along));
            let line =
                typical.iter().zip(&along).map(|(x, along)| Row::from_fn(|i| x + offsets[i] * along / rate));
            let values = program.run([&line.collect::<Vec<_>>()], &mut Vec::new())[0][0];
            for (amplitude, f) in wave.amplitudes.iter_mut().zip([f64::cos, f64::sin]) {
                let found =
                    2.0 * Row::from_fn(|i| window[i] * f(phase + offsets[i])).dot(&values) / window.total();
                *amplitude += if found.is_finite() { found } else { 0.0 };
            }
        }
        Ok(waves)
    }

    /// Takes up what it can of what `others` and it miss, and returns the work.
    pub fn refit(
        &mut self,
        table: &Table,
        training: &Training,
        others: impl FnOnce(&Expr) -> Expr,
    ) -> Result<f64> {
        let (count, lengths, from) = (self.waves.len(), table.lengths(), &training.frame.from);
        // Each frequency in the scaled coordinates.
        let mut scaled = DMatrix::zeros(count, lengths.len());
        for (mut row, wave) in scaled.row_iter_mut().zip(&self.waves) {
            let own = from.adjoint().apply(&wave.frequency)?;
            row.iter_mut().zip(own.iter().zip(&lengths)).for_each(|(entry, (w, length))| *entry = w * length);
        }
        let (gram, work) = table.gram(
            training,
            |x| others(x) + self.graph(x),
            |[coordinates, value, gradient]| {
                let angles = self.angles(&coordinates.apply(from));
                Expr::concat(&[
                    angles.cos(),
                    angles.sin(),
                    gradient.apply(&Operator::dense(&scaled)),
                    value.clone(),
                    1.0.into(),
                ])
            },
        );
        let (value, one, overlaps) = (3 * count, 3 * count + 1, &scaled * scaled.transpose());
        let covariance = |i: usize, j: usize| gram[(i, j)] - gram[(i, one)] * gram[(j, one)];
        // The slope of a cosine is minus the sine, and that of a sine the cosine.
        let slope = |i: usize| if i < count { (-1.0, i + count) } else { (1.0, i - count) };
        let normal = DMatrix::from_fn(2 * count, 2 * count, |i, j| {
            let ((sign, a), (other, b)) = (slope(i), slope(j));
            let damping = if i == j { DAMPING * (1.0 + overlaps[(i % count, i % count)]) } else { 0.0 };
            covariance(i, j) + sign * other * gram[(a, b)] * overlaps[(i % count, j % count)] + damping
        });
        let right = DMatrix::from_fn(2 * count, 1, |i, _| {
            covariance(i, value) + slope(i).0 * gram[(slope(i).1, 2 * count + i % count)]
        });
        for (i, change) in Cholesky::new(normal)
            .iter()
            .flat_map(|factor| Vec::from(factor.solve(right.clone()).data))
            .enumerate()
        {
            self.waves[i % count].amplitudes[i / count] += table.scaling.size * change;
        }
        Ok(work)
    }
}
