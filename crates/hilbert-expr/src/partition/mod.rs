//! Where a fixed function of one number switches, and the pieces on which a Gauss rule resolves it.

mod circuit;
mod interval;
mod pieces;
mod switches;

use self::circuit::Circuit;
use self::interval::Interval;
use self::pieces::Tree;
use crate::Function;

/// The pieces of a range on which a function of one number is smooth and free of narrow features.
///
/// ```
/// use hilbert::Grid;
/// use hilbert_expr::{Function, Partition};
///
/// let pulse = Function::new([1], |[t]| [(t - 0.7).step() + (-(1e4 * (t - 0.3)).square()).exp()]);
/// let partition = Partition::new(&pulse, [0.0, 1.0]);
/// assert_eq!(partition.switches, [0.7]);
///
/// let (rule, pulse) = (Grid::gauss(&partition.ends, |_| Partition::POINTS), pulse.compile());
/// let truth = 0.3 + 1e-4 * std::f64::consts::PI.sqrt();
/// assert!((rule.integrate(|t| pulse.at([&[t]])[0][0]) - truth).abs() < 1e-9);
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Partition {
    /// The points inside the range where the argument of a step, abs, max or min changes sign.
    pub switches: Vec<f64>,
    /// The ends of the pieces, which rise over the whole range and include the switches.
    pub ends: Vec<f64>,
    /// The measured error of the rule on these pieces, as a share of ∫|f|. It is about 1e-8 or
    /// less, unless f is not integrable or needs more pieces than there may be.
    pub error: f64,
}

impl Partition {
    /// The points of the Gauss rule that resolves the function on each piece.
    pub const POINTS: usize = pieces::POINTS;

    /// The most pieces. A function of over 2,048 scalar operations gets fewer in proportion, down to 256.
    pub const MAX_PIECES: usize = 4096;

    /// The partition of a finite range for `f`, which maps one number to a vector.
    ///
    /// Values that are not finite count as 0. What passes through a [`BlockMap`](crate::BlockMap) is
    /// only sampled. A range that does not rise is one piece.
    ///
    /// # Panics
    /// If the input of `f` is not one number.
    pub fn new(f: &Function<1>, range: [f64; 2]) -> Self {
        assert_eq!(f.inputs[0].width(), 1);
        let [low, high] = range;
        if !(low < high && (high - low).is_finite()) || f.outputs[0].as_constant().is_some() {
            return Self { switches: vec![], ends: range.to_vec(), error: 0.0 };
        }
        let (range, program) = (Interval { low, high }, f.compile());
        let circuit = Circuit::new(&program);
        let most = (2048 * Self::MAX_PIECES / circuit.gate_count()).clamp(256, Self::MAX_PIECES);
        let switches = switches::switches(&circuit, range, 4.0 * f64::EPSILON * range.abs().high, most - 1);
        let tree = Tree::new(&program, &circuit, &[&[low], &switches[..], &[high]].concat(), most);
        Self { switches, ends: tree.ends(), error: tree.error() }
    }
}
