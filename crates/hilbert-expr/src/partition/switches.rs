//! Finds every point where the argument of a step, abs, max or min changes sign.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::circuit::Circuit;
use super::interval::Interval;

/// The halvings that the search may spend for each switch that it may find. A simple zero takes
/// one or two, and an argument that is 0 up to rounding would take any number.
const HALVINGS_PER_SWITCH: usize = 8;

/// Up to `most` switches inside `range`, in rising order. Those within `rounding` count as one.
pub(super) fn switches(circuit: &Circuit, range: Interval, rounding: f64, most: usize) -> Vec<f64> {
    let mut search = Search { rounding, halvings: HALVINGS_PER_SWITCH * most };
    let (mut by_gate, mut all) = (FxHashMap::<usize, Vec<f64>>::default(), Vec::new());
    let tidy = |points: &mut Vec<f64>| {
        points.retain(|&point| point - range.low > rounding && range.high - point > rounding);
        points.sort_by(f64::total_cmp);
        points.dedup_by(|later, earlier| *later - *earlier <= rounding);
    };
    for trigger in circuit.triggers() {
        // Bounds on a slope say nothing across a jump, so search between the switches of the sources.
        let mut inner =
            trigger.sources.iter().filter_map(|gate| by_gate.get(gate)).flatten().copied().collect();
        tidy(&mut inner);
        let lows = [range.low].into_iter().chain(inner.iter().map(|point| point + rounding));
        let highs = inner.iter().map(|point| point - rounding).chain([range.high]);
        let pieces =
            lows.zip(highs).filter(|(low, high)| low < high).map(|(low, high)| Interval { low, high });
        let found = search.sign_changes(&trigger.circuit, pieces.collect());
        all.extend(&found);
        by_gate.insert(trigger.gate, found);
        if all.len() > most {
            tidy(&mut all);
        }
        if all.len() > most {
            break;
        }
    }
    tidy(&mut all);
    all.truncate(most);
    all
}

struct Search {
    rounding: f64,
    /// How many more pieces may be halved.
    halvings: usize,
}

impl Search {
    fn sign_changes(&mut self, f: &Circuit, mut pieces: VecDeque<Interval>) -> Vec<f64> {
        let mut found = Vec::new();
        while let Some(piece) = pieces.pop_front() {
            if self.halvings > 0 && piece.width() > self.rounding && !ends_tell_all(f, piece) {
                self.halvings -= 1;
                pieces.extend(piece.halves());
                continue;
            }
            match (f.at(piece.low) >= 0.0, f.at(piece.high) >= 0.0) {
                (false, true) => found.push(bisect(f, piece.low, piece.high)),
                (true, false) => found.push(bisect(f, piece.high, piece.low)),
                _ => {}
            }
        }
        found
    }
}

/// Whether `f` is monotone or keeps its sign, so that it changes sign only if its ends differ.
fn ends_tell_all(f: &Circuit, piece: Interval) -> bool {
    let bounds = f.enclose(piece)[f.gate_count() - 1];
    let by_mean_value =
        || Interval::from(f.at(piece.middle())) + bounds.slope * (piece - piece.middle().into());
    !bounds.value.straddles_zero()
        || bounds.slope.low >= 0.0
        || bounds.slope.high <= 0.0
        || matches!(by_mean_value(), range if range.low >= 0.0 || range.high < 0.0)
}

/// A number where `f` is at least 0 and its neighbour is not, given a point of each kind.
fn bisect(f: &Circuit, below: f64, above: f64) -> f64 {
    // Halving the count of floats between the ends takes at most 64 steps, also next to 0.
    let rank = |x: f64| x.abs().to_bits() as i64 * if x < 0.0 { -1 } else { 1 };
    let float = |rank: i64| f64::from_bits(rank.unsigned_abs()).copysign(rank as f64);
    let (mut below, mut above) = (rank(below), rank(above));
    while below.abs_diff(above) > 1 {
        let middle = below.midpoint(above);
        *(if f.at(float(middle)) >= 0.0 { &mut above } else { &mut below }) = middle;
    }
    float(above)
}
