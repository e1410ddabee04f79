//! Arrays with several axes, the last of them fastest.

/// The array whose entry (i, j, …) joins entry i of the first list, entry j of the second, and so on.
pub(crate) fn outer<L: AsRef<[f64]>>(
    lists: impl IntoIterator<Item = L>,
    join: fn(f64, f64) -> f64,
) -> Vec<f64> {
    let mut lists = lists.into_iter();
    let first = lists.next().map_or_else(Vec::new, |list| list.as_ref().to_vec());
    lists.fold(first, |array, list| {
        array.iter().flat_map(|&a| list.as_ref().iter().map(move |&b| join(a, b))).collect()
    })
}

/// The array of this shape that has `values` along one axis, and is constant along the others.
pub(crate) fn spread(values: &[f64], axis: usize, shape: &[usize]) -> Vec<f64> {
    let (slower, faster) = (shape[..axis].iter().product(), shape[axis + 1..].iter().product());
    Vec::from_iter(values.iter().flat_map(|&value| std::iter::repeat_n(value, faster))).repeat(slower)
}
