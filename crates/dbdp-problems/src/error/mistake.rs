//! The mistakes that a problem file can have.

/// What is wrong at one place in a problem file.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message says what its variant and its fields mean")]
pub enum Mistake {
    #[error("this is not TOML: {}; {remedy}", source.message())]
    NotToml { source: toml::de::Error, remedy: &'static str },
    #[error("write the table, the key and a value, as in --set space.modes=64")]
    NotAnAssignment,

    #[error("unknown key `{}`; {hint}", key.escape_debug())]
    UnknownKey { key: String, hint: Hint },
    #[error("`{name}` is a table; write [{name}] on a line, and its keys below")]
    NotATable { name: String },
    #[error("[{table}] needs `{key}`; write, for example, {key} = {example}")]
    MissingKey { table: String, key: &'static str, example: &'static str },
    #[error("`{key}` has no effect without {needs}; add that, or remove `{key}`")]
    UnusedKey { key: &'static str, needs: &'static str },
    #[error("give exactly one of {}", keys.join(", "))]
    NotOneForm { keys: &'static [&'static str] },
    #[error("this is not a known choice; write one of \"{}\"", choices.join("\", \""))]
    UnknownChoice { choices: Vec<&'static str> },
    #[error("write {expected}")]
    WrongType { expected: &'static str },

    #[error("this number is not finite, or is too large")]
    Overflow,
    #[error("this gives {value}; look for a division by 0, or a log or root of a negative number")]
    NotFinite { value: f64 },
    #[error("{value} is not a count; write a whole number, 0 or more")]
    NotACount { value: f64 },
    #[error("{count} is out of range; choose from 1 to {most}")]
    OutOfRange { count: u64, most: u64 },
    #[error("fixed numbers are needed here, and this varies")]
    Varies,
    #[error("this must be one number; where it varies with s, give the generator as a matrix")]
    VariesWithS,
    #[error("the number of modes cannot depend on itself; write a number")]
    ModesFromModes,

    #[error(
        "`{key}` has {found} entries for {axes} axes; give one for each entry of `modes`, or one for all"
    )]
    AxisCount { key: &'static str, found: usize, axes: usize },
    #[error("with [components], `{key}` belongs in the table of each component")]
    BesideComponents { key: &'static str },
    #[error("`y` here could be the value of u or the component; rename the component")]
    AmbiguousY,
    #[error("`{name}` is already a component or a control; choose another name")]
    Taken { name: String },

    #[error("there are {found} numbers for {modes} modes; give at most {modes}")]
    LongList { found: usize, modes: usize },
    #[error("a matrix needs {modes} rows of {modes} numbers, one for each mode")]
    MatrixShape { modes: usize },
    #[error("the file has {rows} rows; give one row or one column")]
    SeveralRows { rows: usize },
    #[error(
        "the table is {rows} × {columns}; give one row or column of values, or two columns: s and the value"
    )]
    ValuesShape { rows: usize, columns: usize },
    #[error("the array has the shape {shape:?}; give values on a grid with {axes} axes")]
    GridShape { shape: Vec<usize>, axes: usize },
    #[error("each row is t and then its values, and t must rise from row to row")]
    Times,
    #[error("the rows of a matrix must all be lists of the same length")]
    RaggedMatrix,
    #[error(
        "the first column is s, and must rise within 0 to {length}; sort it, set `length`, or remove the column if it numbers the rows"
    )]
    Points { length: f64 },

    #[error("[define] has more than {most} names; use sequences in k")]
    TooManyNames { most: usize },
    #[error("a formula cannot use this name; start with a letter, and use letters, digits and _")]
    NotAName,
    #[error("`{name}` is a built-in variable; choose another name")]
    BuiltIn { name: String },
    #[error("a kernel's second point is `r`, and [define] has that name too; rename it there")]
    KernelPointDefined,
    #[error("the definitions go in a circle: {}; write one of them without the others", names.join(" → "))]
    Circle { names: Vec<String> },

    /// A value of `[solver]` has the wrong type.
    #[error("{}", .0.to_string().replace("usize", "a count"))]
    Setting(#[from] serde_json::Error),
    /// A file of numbers that the value names cannot be used.
    #[error(transparent)]
    File(#[from] super::Error),
    /// The lists that stand in place of such a file cannot be used.
    #[error(transparent)]
    Listed(#[from] super::TableFault),
    /// A formula cannot be read, or has no meaning here.
    #[error(transparent)]
    Formula(#[from] dbdp::hilbert_expr::Error),
    /// The value is no basis, state or covariance.
    #[error(transparent)]
    Space(#[from] dbdp::hilbert::Error),
    /// The solver refuses the equation or a setting.
    #[error(transparent)]
    Equation(#[from] dbdp::Error),
}

/// What may have been meant by an unknown name.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Hint {
    /// This name, which is spelt much like it.
    Near(String),
    /// The same key in this table.
    Table(&'static str),
    /// Any of these.
    Known(Vec<String>),
}

impl Hint {
    /// The known name that is nearest, or else all of them.
    pub(crate) fn among(name: &str, known: &[&str]) -> Self {
        match dbdp::hilbert_expr::closest(name, known.iter().copied()) {
            Some(near) => Self::Near(near.into()),
            None => Self::Known(known.iter().map(ToString::to_string).collect()),
        }
    }
}

impl std::fmt::Display for Hint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Near(near) => write!(f, "did you mean `{near}`?"),
            Self::Table(table) => write!(f, "it belongs in [{table}]"),
            Self::Known(names) => write!(f, "the choices are {}", names.join(", ")),
        }
    }
}
