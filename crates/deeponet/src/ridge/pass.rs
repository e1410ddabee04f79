//! What a fit asks of the samples: the loss or its curvature, and the sizes and cost of each.

use hilbert::{Block, LANES, Real, Row};

/// Fibonacci hashing's multiplier, 2³² over the golden ratio.
const SCRAMBLE: u32 = 0x9e37_79b9;

/// The matrix products in a pass for the loss, each of width × inputs multiply-adds for a sample.
const PRODUCTS: usize = 5;

/// The rest of a sample's work in multiply-adds: the quadratic and the misses for each input, and
/// the softplus of each unit, which costs as much as this many more inputs would.
const COST_OF_INPUT: usize = 40;
const INPUTS_PER_SOFTPLUS: usize = 10;

/// One block of labelled samples, centred and scaled to about 1.
///
/// The first inputs may be *derived*: functions of the others, which are the coordinates.
#[derive(Clone, Copy, Debug)]
pub struct Samples<'a> {
    /// The inputs, and then a row of ones.
    pub inputs: &'a [Row],
    /// The function's value.
    pub value: &'a Row,
    /// Its gradient in the coordinates.
    pub gradient: &'a [Row],
    /// The gradient of each derived input in the coordinates, one after the other.
    pub tangents: &'a [Row],
}

/// One pass over the samples, which a fit asks for. The sums of its parts add up.
#[derive(Clone, Debug)]
pub struct Pass {
    /// θ, in the order of [`Ridge::parameters`](super::Ridge::parameters).
    pub theta: Vec<f32>,
    /// The number of inputs.
    pub inputs: usize,
    /// How many of them are derived.
    pub derived: usize,
    /// The number of units.
    pub width: usize,
    /// What it sums instead of the loss and its gradient, if it is a pass for the curvature.
    pub sketch: Option<Sketch>,
}

/// What a pass for the curvature sums.
#[derive(Clone, Debug)]
pub struct Sketch {
    /// How many of the blocks it reads. Any will do.
    pub blocks: usize,
    /// The inputs whose weights get a full Gram matrix. The last is the row of ones.
    pub leading: Vec<usize>,
    /// The direction of each lane, in the coordinates.
    pub direction: Block,
}

impl Sketch {
    /// `ranking` lists all coordinates from the most important, and the first `count` lead.
    pub(super) fn new(derived: usize, ranking: &[usize], count: usize, blocks: usize) -> Self {
        let mut direction = vec![Row::ZERO; ranking.len()];
        for (rank, &k) in ranking.iter().enumerate() {
            // The first coordinates each get a row of a Hadamard matrix, other than the row of ones.
            // The rest share the second half of the rows, with signs that do not line up.
            let row = if rank < LANES - 1 { rank + 1 } else { LANES / 2 + rank % (LANES / 2) };
            let flips = (rank as u32).wrapping_mul(SCRAMBLE).count_ones();
            direction[k] =
                Row::from_fn(|i| if ((i & row).count_ones() + flips).is_multiple_of(2) { 1.0 } else { -1.0 });
        }
        let leading = (0..derived)
            .chain(ranking[..count].iter().map(|k| derived + k))
            .chain([derived + ranking.len()])
            .collect();
        Self { blocks, leading, direction }
    }
}

impl Pass {
    /// The number of parameters that the network is linear in: c, l, q and a.
    pub(super) fn outputs(&self) -> usize {
        1 + 2 * self.inputs + self.width
    }

    /// How many of the blocks it reads, if not all.
    pub fn blocks(&self) -> Option<usize> {
        self.sketch.as_ref().map(|sketch| sketch.blocks)
    }

    /// The sizes of the three sums of a pass for the curvature: the rows of two Gram matrices, and
    /// the length of a list.
    ///
    /// The first matrix is of the sketch, in the order of [`leading_parameters`](Self::leading_parameters).
    /// The second is shared by the weights (l, w) of each other input: it is the Gram matrix of
    /// (1, aσ) plus that of (1, aσ + aσ′ w·τ), for the direction τ. The list is Σ g².
    pub fn curvature_sizes(&self, sketch: &Sketch) -> [usize; 3] {
        [(2 + self.width) * sketch.leading.len() - 1 + self.width, 1 + self.width, self.inputs]
    }

    /// The result of a pass for the curvature, from its three sums end to end: of each column-major
    /// matrix only the lower triangle, which halves what threads and ranks must add.
    pub fn triangles(&self, sketch: &Sketch, sums: &[impl Real]) -> Vec<f64> {
        let [size, shared, _] = self.curvature_sizes(sketch);
        let (gram, rest) = sums.split_at(size * size);
        let (shared_gram, squares) = rest.split_at(shared * shared);
        let columns = gram.chunks(size).enumerate().chain(shared_gram.chunks(shared).enumerate());
        let mut kept = Vec::with_capacity((sums.len() + size + shared + squares.len()) / 2);
        for part in columns.map(|(j, column)| &column[j..]).chain([squares]) {
            kept.extend(part.iter().map(|sum| sum.wide()));
        }
        kept
    }

    /// The places in θ of l, q and w for each leading input, and then of c, b and a.
    pub fn leading_parameters(&self, sketch: &Sketch) -> Vec<usize> {
        let (d, first) = (self.inputs, self.outputs());
        let of_input = |&k: &usize| {
            (if k < d { vec![1 + k, 1 + d + k] } else { vec![0] })
                .into_iter()
                .chain((0..self.width).map(move |j| first + j * (d + 1) + k))
        };
        sketch.leading.iter().flat_map(of_input).chain(1 + 2 * d..first).collect()
    }

    /// The multiply-adds of this pass, if there are this many samples in all.
    pub fn cost(&self, samples: usize) -> f64 {
        let plain = (PRODUCTS * self.width + COST_OF_INPUT) * (self.inputs + INPUTS_PER_SOFTPLUS);
        match &self.sketch {
            Some(sketch) => {
                let size = self.curvature_sizes(sketch)[0];
                (sketch.blocks * LANES * (plain + size * size)) as f64 + (size as f64).powi(3)
            }
            None => samples as f64 * plain as f64,
        }
    }
}
