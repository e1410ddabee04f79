//! Sums over the items of all ranks, in the order of [`tree_sum`] on one process.
//!
//! Each rank holds a run of the items, and sums the largest subtrees that lie within it. Each rank
//! then finishes the tree for one slice of the numbers, and the slices are gathered. A rank thus
//! sends about twice the length of the sum, however many ranks there are.

use std::ops::Range;

use hilbert::{add_lists, halves, tree_sum, vectorised};

use super::{Team, link};

/// Shares are cut into pieces down to this fraction of one, which bounds how uneven they are.
const EVENNESS: usize = 8;

/// Where the share of `rank` begins: `rank / size` of the way through the tree, rounded up to a leaf.
fn cut(count: usize, grain: usize, rank: usize, size: usize) -> usize {
    let (mut range, mut way, grain) = (0..count, rank, grain.max(count / (EVENNESS * size)));
    while way > 0 && range.len() > grain {
        let [left, right] = halves(range);
        (range, way) = if 2 * way < size { (left, 2 * way) } else { (right, 2 * way - size) };
    }
    if way == 0 { range.start } else { range.end }
}

/// Combines `piece(rank, range)` over the largest subtrees that one rank holds, from left to right.
/// The ranks' runs end at `ends`.
fn fold<T>(
    range: Range<usize>,
    ends: &[usize],
    piece: &mut impl FnMut(usize, Range<usize>) -> T,
    add: fn(T, T) -> T,
) -> T {
    let rank = ends.partition_point(|&end| end <= range.start).min(ends.len() - 1);
    if range.end <= ends[rank] {
        return piece(rank, range);
    }
    let [left, right] = halves(range).map(|half| fold(half, ends, piece, add));
    add(left, right)
}

fn add(left: Vec<f64>, right: Vec<f64>) -> Vec<f64> {
    vectorised!(add_lists(left, right))
}

impl Team {
    /// This rank's run of `0..count`, for a [`sum`](Self::sum) whose grain is at most `grain`. It
    /// may be empty, but the lead's holds the first item.
    pub fn share(self, count: usize, grain: usize) -> Range<usize> {
        let [start, end] = [self.rank, self.rank + 1].map(|rank| cut(count, grain, rank, self.size));
        start..end
    }

    /// The [`tree_sum`] of lists over the items of all ranks, and the number of those items.
    ///
    /// This rank has `count` of them, its [`share`](Self::share). `leaf` sums a range of its own,
    /// counted from 0, and gives zeros for an empty range. A rank on which it fails must exit.
    pub fn sum<E: Send>(
        self,
        count: usize,
        grain: usize,
        leaf: impl Fn(Range<usize>) -> Result<Vec<f64>, E> + Sync,
    ) -> Result<(Vec<f64>, usize), E> {
        let subtree = |first: usize, count: usize| {
            tree_sum(count, grain, |own| leaf(first + own.start..first + own.end), |a, b| Ok(add(a?, b?)))
        };
        if self.size == 1 {
            return Ok((subtree(0, count)?, count));
        }
        let mut total = 0;
        let ends: Vec<_> = (self.counts(count).into_iter())
            .map(|count| {
                total += count;
                total
            })
            .collect();
        let mut pieces = vec![Vec::new(); self.size];
        fold(0..total, &ends, &mut |rank, range| pieces[rank].push(range), |(), ()| ());
        let first = ends[self.rank] - count;
        let sums = pieces[self.rank].iter().map(|piece| subtree(piece.start - first, piece.len()));
        let sums = sums.collect::<Result<Vec<_>, E>>()?;
        let length = if let Some(sum) = sums.first() { sum.len() } else { leaf(0..0)?.len() };

        let slices = || (0..self.size).map(|rank| rank * length / self.size..(rank + 1) * length / self.size);
        let widths: Vec<_> = slices().map(|slice| slice.len()).collect();
        let outgoing: Vec<_> =
            slices().flat_map(|slice| sums.iter().map(move |sum| &sum[slice.clone()])).collect();
        let incoming = link::exchange(
            &outgoing.concat(),
            &widths.iter().map(|width| width * sums.len()).collect::<Vec<_>>(),
            &pieces.iter().map(|pieces| widths[self.rank] * pieces.len()).collect::<Vec<_>>(),
        );
        let mut incoming = incoming.into_iter();
        let slice =
            fold(0..total, &ends, &mut |_, _| incoming.by_ref().take(widths[self.rank]).collect(), add);
        Ok((link::gather(&slice, &widths), total))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shares(count: usize, grain: usize, size: usize) -> Vec<Range<usize>> {
        (0..size).map(|rank| Team { rank, size }.share(count, grain)).collect()
    }

    #[test]
    fn the_ranks_subtrees_make_up_the_tree_of_one_process() {
        let join = |left: String, right: String| format!("({left} {right})");
        let shape = |first: usize, count: usize, grain: usize| {
            tree_sum(count, grain, |leaf| format!("{}+{}", first + leaf.start, leaf.len()), join)
        };
        for count in [1, 2, 7, 32, 33, 100, 1000] {
            for size in [1, 2, 3, 4, 7, 64] {
                let shares = shares(count, 8, size);
                assert!(shares[0].contains(&0) && shares[size - 1].end == count);
                let ends: Vec<_> = shares.iter().map(|share| share.end).collect();
                for grain in [1, 3, 8] {
                    let mut piece = |_, range: Range<usize>| shape(range.start, range.len(), grain);
                    assert_eq!(fold(0..count, &ends, &mut piece, join), shape(0, count, grain));
                }
            }
        }
    }

    #[test]
    fn large_shares_are_even() {
        for (size, slack) in [(2, 1.001), (64, 1.01), (3, 1.13), (48, 1.13)] {
            let largest = shares(10_000, 32, size).iter().map(Range::len).max().unwrap();
            assert!(largest as f64 <= slack * 10_000.0 / size as f64, "{largest} on {size} ranks");
        }
    }
}
