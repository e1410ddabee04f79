//! Between linear maps as graphs and their entries.

use hilbert::nalgebra::DMatrix;
use hilbert::{Block, Entry, LANES, Operator, block};
use hilbert_expr::Function;

/// The operator with these distinct entries, stored in the way that is quicker to apply.
pub(crate) fn assembled(rows: usize, columns: usize, entries: Vec<Entry>) -> Operator {
    if rows > 8 && entries.len() > rows.max(rows * columns / 8) {
        let mut matrix = DMatrix::zeros(rows, columns);
        entries.into_iter().for_each(|(i, j, a)| matrix[(i, j)] = a);
        Operator::dense(&matrix)
    } else {
        Operator::sparse(rows, columns, entries).expect("the entries lie in the matrix")
    }
}

/// The entries of a linear map that are not 0.
pub(crate) fn entries(map: &Function<1>) -> Vec<Entry> {
    let ([input], [output], program) = (&map.inputs, &map.outputs, map.compile());
    let columns = input.width();
    if output.is_pointwise_in(input) && output.width() == columns {
        let [diagonal] = program.at([&vec![1.0; columns]]);
        return diagonal
            .into_iter()
            .enumerate()
            .map(|(k, a)| (k, k, a))
            .filter(|entry| entry.2 != 0.0)
            .collect();
    }
    let (mut entries, mut scratch) = (Vec::new(), Block::<f64>::new());
    for first in (0..columns).step_by(LANES) {
        for (i, row) in
            program.run([&block::unit_vectors(columns, first)], &mut scratch)[0].iter().enumerate()
        {
            entries.extend((first..columns).zip(row.0).filter(|&(_, a)| a != 0.0).map(|(j, a)| (i, j, a)));
        }
    }
    entries
}
