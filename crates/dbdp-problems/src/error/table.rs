//! Why a file is not a table of numbers.

/// What is wrong with a `.npy` or CSV file. Lines count from 1.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message says what its variant and its fields mean")]
pub enum TableFault {
    #[error("this is an archive, such as .npz or .xlsx; save it as .npy or CSV")]
    Archive,
    #[error("there are no rows of numbers")]
    Empty,
    #[error(
        "the table is {rows} × {columns}, and each row needs {needed} numbers{}",
        if rows == needed { "; transpose it" } else { "" }
    )]
    Shape { rows: usize, columns: usize, needed: usize },

    #[error("this .npy file is cut short or damaged ({0}); save it again")]
    Damaged(#[from] std::io::Error),
    #[error("the array has shape {shape:?}; reshape it to 1 or 2 axes")]
    Axes { shape: Vec<u64> },
    #[error("the array holds {dtype}; convert it with .astype(float)")]
    Type { dtype: String },
    #[error("element [{row}, {column}] is {value}; every number must be finite")]
    NotFinite { row: usize, column: usize, value: f64 },

    #[error(transparent)]
    Csv(#[from] csv::Error),
    #[error("`{text}` may be two numbers, or one with a decimal comma; write decimal points")]
    AmbiguousComma { text: String },
    #[error(
        "numbers have both points and commas, as in `{text}`; use one decimal sign and no thousands separator"
    )]
    TwoDecimalSigns { text: String },
    #[error("line {line}: the columns are read by position, and these are out of order; sort them")]
    ShuffledColumns { line: usize },
    #[error(
        "line {line}: this may be a header that numbers the columns; if so, remove it \
         (header=False in pandas), and if it is data, put a line of names above it"
    )]
    NumberedColumns { line: usize },
    #[error(
        "line {line}: this may be a header with the points of the grid; if so, remove it \
         (header=False in pandas), and if it is data, put a line of names above it"
    )]
    GridColumns { line: usize },
    #[error(
        "line {line}: the columns are named by points that are not an even grid from 0; interpolate to \
         such a grid, with both ends, or remove the header if they are not points"
    )]
    UnevenColumns { line: usize },
    #[error("line {line}: the rows have the names of these columns in another order; sort both alike")]
    ShuffledRows { line: usize },
    #[error(
        "line {line}: the first column may label the rows; if so, remove it (index=False in pandas), \
         and if it is data, name all the columns alike, as in x1,x2,x3"
    )]
    FirstColumn { line: usize },
    #[error("line {line}: this row has {found} numbers, and the first has {first}")]
    Ragged { line: usize, found: usize, first: usize },
    #[error("line {line}: a cell is empty; give every number")]
    EmptyCell { line: usize },
    #[error("line {line}: {cell:?} is not a finite number; write one such as -1.5e-3")]
    NotANumber { line: usize, cell: String },
}
