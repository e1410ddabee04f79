//! Batches as blocks that stay in the processor's cache, shared among the ranks of a team.

use std::cell::RefCell;
use std::convert::Infallible;
use std::ops::Range;

use deeponet::ridge::{Pass, Samples, Sketch};
use deeponet::{Fused, field};
use hilbert::dense::add_gram;
use hilbert::kernel::{flat, flat_mut};
use hilbert::nalgebra::DMatrix;
use hilbert::{Block, LANES, Real, Row, vectorised};
use hilbert_expr::Program;

use super::batch::{Batch, Labelled, reads};
use super::key::Key;
use super::team::Team;

/// The fewest blocks that one thread sums in a pass, before the fixed tree takes over.
const GRAIN: usize = 4;

/// The most, of this many. Ranks share the blocks in such runs.
pub fn coarsest_grain(blocks: usize) -> usize {
    (blocks / 256).max(32)
}

thread_local! {
    static SCRATCH: RefCell<Block> = const { RefCell::new(Vec::new()) };
    static DOUBLE_SCRATCH: RefCell<Block<f64>> = const { RefCell::new(Vec::new()) };
}

pub fn run<const I: usize, const O: usize>(program: &Program<I, O>, inputs: [&Batch; I]) -> [Batch; O] {
    if let Some(Batch::Double(_)) = inputs.first() {
        return DOUBLE_SCRATCH.with_borrow_mut(|scratch| {
            program.run(inputs.map(Batch::double), scratch).map(|rows| Batch::Double(rows.to_vec()))
        });
    }
    SCRATCH.with_borrow_mut(|scratch| {
        program.run(inputs.map(Batch::block), scratch).map(|rows| Batch::Block(rows.to_vec()))
    })
}

/// Adds up `leaf` over the blocks of all ranks, of which this one has `count`. It returns the number
/// of all those blocks too.
fn sum(
    team: Team,
    count: usize,
    grain: usize,
    leaf: impl Fn(Range<usize>) -> Vec<f64> + Sync,
) -> (Vec<f64>, usize) {
    let Ok(sum) = team.sum(count, grain, |range| Ok::<_, Infallible>(leaf(range)));
    sum
}

/// The rows of each batch of the first chunk, which only the lead is sure to have.
pub fn widths<const N: usize>(team: Team, first: Option<[&Batch; N]>) -> [usize; N] {
    let own = first.filter(|_| team.is_lead()).into_iter().flatten();
    let widths = team.gather(own.map(|batch| batch.rows() as f64).collect());
    std::array::from_fn(|k| widths[k] as usize)
}

/// The blocks of all ranks.
pub fn gather(team: Team, mine: Vec<Batch>) -> Vec<Batch> {
    if team.size() == 1 {
        return mine;
    }
    let [rows] = widths(team, mine.first().map(|batch| [batch]));
    let all = team.gather(mine.iter().flat_map(|batch| flat(batch.block())).map(|x| x.wide()).collect());
    let batch = |numbers: &[f64]| {
        let mut block = hilbert::block::zeros(rows);
        flat_mut(&mut block).iter_mut().zip(numbers).for_each(|(x, number)| *x = *number as f32);
        Batch::Block(block)
    };
    all.chunks(rows * LANES).map(batch).collect()
}

/// The sum and the sum of squares of each row in turn, less its `centre`, and the number of samples.
pub fn sums<const N: usize>(team: Team, chunks: &[[&Batch; N]], centre: &[f64]) -> (Vec<f64>, usize) {
    let (sums, blocks) = sum(team, chunks.len(), 1, |range| {
        let mut sums = vec![0.0; 2 * centre.len()];
        for batches in &chunks[range] {
            let mut first = 0;
            for batch in batches {
                let (sums, centre) = (&mut sums[2 * first..], &centre[first..]);
                match batch {
                    Batch::Double(block) => add_rows(block, centre, sums),
                    _ => add_rows(batch.block(), centre, sums),
                }
                first += batch.rows();
            }
        }
        sums
    });
    (sums, blocks * LANES)
}

fn add_rows<T: Real>(block: &[Row<T>], centre: &[f64], sums: &mut [f64]) {
    vectorised!(for ((sums, row), centre) in sums.chunks_mut(2).zip(block).zip(centre) {
        let row = Row::from_fn(|i| row[i].wide() - centre);
        sums[0] += row.total();
        sums[1] += row.dot(&row);
    });
}

pub fn pass(team: Team, pass: &Pass, blocks: usize, samples: &[Labelled]) -> Vec<f64> {
    let coarsest = coarsest_grain(blocks);
    // A sketch's sums are long, so each leaf should have several of its blocks.
    let of_sketch = |sketch: &Sketch| {
        let read = (pass.inputs / 8).max((pass.curvature_sizes(sketch)[0] / 24).min(16)).max(GRAIN);
        (read * blocks / sketch.blocks).min(coarsest)
    };
    let first = team.share(blocks, coarsest).start;
    let leaf = |range: Range<usize>| {
        pass.on(range.filter(|own| reads(pass.blocks(), first + own, blocks)).map(|own| {
            let [inputs, value, gradient, tangents] = samples[own].batches().map(Batch::block);
            Samples { inputs, value: &value[0], gradient, tangents }
        }))
    };
    sum(team, samples.len(), pass.sketch.as_ref().map_or(GRAIN, of_sketch), leaf).0
}

pub fn field_pass(team: Team, pass: &field::Pass, blocks: usize, samples: &[field::Samples]) -> Vec<f64> {
    let coarsest = coarsest_grain(blocks);
    let first = team.share(blocks, coarsest).start;
    let leaf = |range: Range<usize>| {
        pass.on(range.filter(|own| reads(pass.blocks(), first + own, blocks)).map(|own| samples[own]))
    };
    // A sketch's sums are long, so each leaf should have one of its blocks.
    sum(team, samples.len(), pass.blocks().map_or(1, |read| (blocks / read).min(coarsest)), leaf).0
}

/// The mean product of each pair of rows.
pub fn gram(team: Team, rows: usize, blocks: &[Block]) -> DMatrix<f64> {
    let (sums, count) = sum(team, blocks.len(), GRAIN, |range| {
        let mut sums = vec![0.0; rows * rows];
        blocks[range].iter().for_each(|block| add_gram(block, &mut sums));
        sums.into_iter().map(f64::from).collect()
    });
    let mut gram = DMatrix::from_vec(rows, rows, sums) / (count * LANES) as f64;
    gram.fill_upper_triangle_with_lower_triangle();
    gram
}

/// A loss of (x, normals, the network's output) and its gradient in θ, over blocks of (input, x).
pub fn gradient(network: &Fused, loss: &Program<3, 2>, samples: &[[Batch; 2]], key: Key) -> (f64, Vec<f32>) {
    network.gradient(samples.len(), |block, pass| {
        let ([input, x], normals) = (&samples[block], key.stream(block).normals(loss.input_widths()[1]));
        SCRATCH.with_borrow_mut(|scratch| {
            let [cotangent, loss] = loss.run([x.block(), &normals, pass.forward(input.block())], scratch);
            pass.backward(cotangent);
            loss[0].total().wide()
        })
    })
}
