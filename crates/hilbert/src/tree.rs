//! Parallel sums whose rounding does not depend on the number of threads.

use std::ops::Range;

/// Combines `leaf(range)` over a fixed binary tree that splits `0..count` down to ranges of at
/// most `grain` items. The tree depends only on `count` and `grain`, so the result has the same
/// bits on any number of threads.
pub fn tree_sum<T: Send>(
    count: usize,
    grain: usize,
    leaf: impl Fn(Range<usize>) -> T + Sync,
    add: impl Fn(T, T) -> T + Sync,
) -> T {
    fn visit<T: Send>(
        range: Range<usize>,
        grain: usize,
        leaf: &(impl Fn(Range<usize>) -> T + Sync),
        add: &(impl Fn(T, T) -> T + Sync),
    ) -> T {
        if range.len() <= grain {
            return leaf(range);
        }
        let [left, right] = halves(range);
        let (left, right) = rayon::join(|| visit(left, grain, leaf, add), || visit(right, grain, leaf, add));
        add(left, right)
    }
    visit(0..count, grain.max(1), &leaf, &add)
}

/// The two branches below a node of [`tree_sum`]'s tree.
pub fn halves(range: Range<usize>) -> [Range<usize>; 2] {
    let middle = range.start + range.len() / 2;
    [range.start..middle, middle..range.end]
}

/// The sum of two lists of one length, for [`tree_sum`].
///
/// # Panics
/// If their lengths differ.
pub fn add_lists<T: Copy + std::ops::AddAssign>(mut left: Vec<T>, right: Vec<T>) -> Vec<T> {
    assert_eq!(left.len(), right.len());
    left.iter_mut().zip(right).for_each(|(sum, term)| *sum += term);
    left
}
