//! Halves a range until a Gauss rule resolves a function on every piece.
//!
//! A piece is halved while its rule differs from those of its halves, or while interval arithmetic
//! shows that samples could miss something on it. Halves that turn out not to matter are joined again.

use hilbert::{Block, Grid, LANES, Row, block};

use super::circuit::Circuit;
use super::interval::Interval;
use crate::Program;

/// The points of the Gauss rule on each piece.
pub(super) const POINTS: usize = 8;

/// The error allowed on a piece, as a share of ∫|f| there.
const TOLERANCE: f64 = 1e-8;

/// Every piece is allowed the error of one that holds this share of the whole ∫|f|. Without that,
/// the pieces at a singularity or in a far tail would never pass.
const LEAST_SHARE: f64 = 1.0 / 64.0;

/// A coordinate of f is held to at least this share of the largest, since it may be mere rounding.
const LEAST_COORDINATE: f64 = 1e-6;

/// A number that could cross its whole range within one of this many parts of a piece may do so
/// between the rule's points.
const STEEPNESS: f64 = POINTS as f64;

/// A change by less than this share of a number's largest size is no feature.
const NEGLIGIBLE: f64 = 1e-12;

/// The narrowest piece, as a share of its distance from 0. Its points are still clear of its ends.
const NARROWEST: f64 = 1024.0 * f64::EPSILON;

/// The narrowest piece next to 0, as a share of the range. It resolves s^−0.9.
const NARROWEST_AT_ZERO: f64 = 1e-100;

/// A rule's integrals of one coordinate of f over a piece. Values that are not finite count as 0.
#[derive(Clone, Copy, Default)]
struct Moments {
    /// ∫f.
    plain: f64,
    /// ∫f times the line that rises from −1 to 1. It sees what is odd about the middle.
    tilted: f64,
    /// ∫|f|.
    mass: f64,
}

impl Moments {
    fn joined(left: Self, right: Self) -> Self {
        Self {
            plain: left.plain + right.plain,
            tilted: (left.tilted - left.plain + right.tilted + right.plain) / 2.0,
            mass: left.mass + right.mass,
        }
    }

    fn distance(self, other: Self) -> f64 {
        (self.plain - other.plain).abs().max((self.tilted - other.tilted).abs())
    }
}

/// A piece, in the tree of halvings.
struct Cell {
    piece: Interval,
    /// By the rule on this piece.
    own: Vec<Moments>,
    /// By the finest rules so far.
    best: Vec<Moments>,
    /// The index of its left half, which the right half follows.
    halves: Option<usize>,
    /// Whether its halves take its place.
    is_cut: bool,
    /// Whether samples may miss something on it.
    may_hide: bool,
}

pub(super) struct Tree<'a> {
    program: &'a Program<1>,
    circuit: &'a Circuit,
    range: Interval,
    rule: Grid,
    scratch: Block<f64>,
    /// The pieces that it started from, and then every half after its whole.
    cells: Vec<Cell>,
    roots: usize,
    /// ∫|f| of each coordinate, as far as it is known.
    masses: Vec<f64>,
    /// A size that each gate is known to reach.
    gate_sizes: Vec<f64>,
}

impl<'a> Tree<'a> {
    /// Refines the pieces between `ends` to at most `most` pieces.
    pub fn new(program: &'a Program<1>, circuit: &'a Circuit, ends: &[f64], most: usize) -> Self {
        let mut tree = Self {
            program,
            circuit,
            range: Interval { low: ends[0], high: ends[ends.len() - 1] },
            rule: Grid::gauss(&[-1.0, 1.0], |_| POINTS),
            scratch: Block::new(),
            cells: Vec::new(),
            roots: ends.len() - 1,
            masses: vec![0.0; program.output_rows()[0].len()],
            gate_sizes: vec![0.0; circuit.gate_count()],
        };
        tree.add_cells(
            &ends.windows(2).map(|pair| Interval { low: pair[0], high: pair[1] }).collect::<Vec<_>>(),
        );
        tree.refine(most);
        tree.rejoin();
        tree
    }

    fn add_cells(&mut self, pieces: &[Interval]) {
        for batch in pieces.chunks(LANES / POINTS) {
            let across = |piece: &Interval| {
                let (middle, half) = (piece.middle(), piece.width() / 2.0);
                self.rule.points().iter().map(move |node| middle + half * node)
            };
            let mut points = [Row::<f64>::ZERO];
            block::pack(&batch.iter().flat_map(across).collect::<Vec<_>>(), &mut points);
            let [values] = self.program.run([&points], &mut self.scratch);
            for (index, &piece) in batch.iter().enumerate() {
                let integrate = |row: &Row<f64>| {
                    let mut sums = Moments::default();
                    let nodes = self.rule.points().iter().zip(self.rule.weights());
                    for (value, (node, weight)) in row[index * POINTS..].iter().zip(nodes) {
                        let term = if value.is_finite() { piece.width() / 2.0 * weight * value } else { 0.0 };
                        sums.plain += term;
                        sums.tilted += term * node;
                        sums.mass += term.abs();
                    }
                    sums
                };
                let own: Vec<_> = values.iter().map(integrate).collect();
                self.masses.iter_mut().zip(&own).for_each(|(mass, own)| *mass += own.mass);
                self.cells.push(Cell {
                    piece,
                    best: own.clone(),
                    own,
                    halves: None,
                    is_cut: false,
                    may_hide: true,
                });
            }
        }
    }

    /// Works level by level, so that no part of the range uses up the pieces of another.
    fn refine(&mut self, most: usize) {
        let (mut level, mut count): (Vec<_>, _) = ((0..self.roots).collect(), self.roots);
        while !level.is_empty() {
            let first = self.cells.len();
            self.add_cells(
                &level.iter().flat_map(|&cell| self.cells[cell].piece.halves()).collect::<Vec<_>>(),
            );
            for (index, &cell) in level.iter().enumerate() {
                self.cells[cell].halves = Some(first + 2 * index);
                self.gather(cell);
                self.masses.iter_mut().zip(&self.cells[cell].own).for_each(|(mass, own)| *mass -= own.mass);
            }
            let sizes = self.sizes();
            for (index, cell) in std::mem::take(&mut level).into_iter().enumerate() {
                let Cell { piece, may_hide, .. } = self.cells[cell];
                let narrowest = (NARROWEST * piece.abs().high).max(NARROWEST_AT_ZERO * self.range.width());
                let may_hide = may_hide && self.is_steep(piece);
                if (may_hide || !self.cells[cell].is_resolved(&sizes))
                    && piece.width() > narrowest
                    && count < most
                {
                    self.cells[cell].is_cut = true;
                    count += 1;
                    for half in [first + 2 * index, first + 2 * index + 1] {
                        self.cells[half].may_hide = may_hide;
                        level.push(half);
                    }
                }
            }
        }
    }

    /// Whether any number in the computation of f may change too fast for the rule to see.
    fn is_steep(&mut self, piece: Interval) -> bool {
        if piece.width() <= NARROWEST * self.range.abs().high {
            return false;
        }
        let mut is_steep = false;
        for (bounds, size) in self.circuit.enclose(piece).iter().zip(&mut self.gate_sizes) {
            let (change, least) = (bounds.value.width(), bounds.value.abs().low);
            *size = if least.is_finite() { least.max(*size) } else { *size };
            let is_sudden = bounds.slope.abs().high * piece.width() > STEEPNESS * change;
            is_steep |= change > NEGLIGIBLE * *size && (is_sudden || change.is_infinite());
        }
        is_steep
    }

    /// Takes a cell's best moments from its halves.
    fn gather(&mut self, cell: usize) {
        if let Some(left) = self.cells[cell].halves {
            let pairs = self.cells[left].best.iter().zip(&self.cells[left + 1].best);
            self.cells[cell].best = pairs.map(|(&left, &right)| Moments::joined(left, right)).collect();
        }
    }

    /// Undoes each cut whose whole resolves f as well as its halves do, from the finest up.
    fn rejoin(&mut self) {
        let sizes = self.sizes();
        for cell in (0..self.cells.len()).rev() {
            if let Cell { halves: Some(left), is_cut: true, .. } = self.cells[cell] {
                self.gather(cell);
                self.cells[cell].is_cut = self.cells[left].is_cut
                    || self.cells[left + 1].is_cut
                    || !self.cells[cell].is_resolved(&sizes);
            }
        }
    }

    /// What the error of each coordinate is measured against.
    fn sizes(&self) -> Vec<f64> {
        let largest = self.masses.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        self.masses.iter().map(|mass| mass.max(LEAST_COORDINATE * largest)).collect()
    }

    /// The cells that are the pieces, from left to right.
    fn leaves(&self) -> Vec<&Cell> {
        let (mut leaves, mut waiting): (_, Vec<_>) = (Vec::new(), (0..self.roots).rev().collect());
        while let Some(cell) = waiting.pop() {
            match &self.cells[cell] {
                Cell { halves: Some(left), is_cut: true, .. } => waiting.extend([left + 1, *left]),
                leaf => leaves.push(leaf),
            }
        }
        leaves
    }

    pub fn ends(&self) -> Vec<f64> {
        self.leaves().iter().map(|cell| cell.piece.low).chain([self.range.high]).collect()
    }

    /// The sum of the errors of the pieces as a share of ∫|f|, for the worst coordinate.
    pub fn error(&self) -> f64 {
        let leaves = self.leaves();
        let total = |i: usize| leaves.iter().map(|cell| cell.own[i].distance(cell.best[i])).sum::<f64>();
        self.sizes().iter().enumerate().map(|(i, size)| total(i) / size).fold(0.0, f64::max)
    }
}

impl Cell {
    fn is_resolved(&self, sizes: &[f64]) -> bool {
        (self.own.iter().zip(&self.best).zip(sizes))
            .all(|((own, &best), size)| own.distance(best) <= TOLERANCE * (best.mass + LEAST_SHARE * size))
    }
}
