//! CSV and its relatives, as spreadsheets, pandas and `numpy.savetxt` write them.

use csv::{ReaderBuilder, StringRecord};

use super::{Parsed, Table};

pub(super) fn parse(text: &str, columns: Option<usize>) -> Parsed {
    let delimiter = delimiter(text, columns)?;
    let mut reader = ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    let (mut table, mut record) = (Table { columns: 0, values: Vec::new() }, StringRecord::new());
    let mut has_row_names = false;
    while reader.read_record(&mut record).map_err(|error| error.to_string())? {
        let at_line = |message: String| {
            // A record's position is that of the blank lines before it.
            let after = &text[record.position().map_or(0, |position| position.byte() as usize)..];
            let before = &text[..text.len() - after.trim_start_matches(['\r', '\n']).len()];
            format!("line {}: {message}", before.matches('\n').count() + 1)
        };
        let cells = cells(&record, delimiter);
        if cells.first().is_none_or(|first| first.starts_with('#') && !is_spreadsheet_error(first)) {
            continue;
        }
        if table.values.is_empty() && is_header(&cells) {
            if is_shuffled(&cells) {
                return Err(at_line(
                    "the columns are read by position, and these are out of order; sort them".into(),
                ));
            }
            // pandas and R leave the corner empty above the names of the rows.
            has_row_names = cells[0].is_empty();
            continue;
        }
        let cells = &cells[usize::from(has_row_names)..];
        if table.values.is_empty() {
            if counts_up(cells) && text.contains('.') {
                return Err(at_line(NUMBERED_COLUMNS.into()));
            }
            table.columns = cells.len();
        }
        for cell in cells {
            table.values.push(number(cell).ok_or_else(|| at_line(not_a_number(cell)))?);
        }
        if cells.len() != table.columns {
            return Err(at_line(format!(
                "this row has {} numbers, and the first has {}",
                cells.len(),
                table.columns
            )));
        }
    }
    Ok(table)
}

const NUMBERED_COLUMNS: &str = "this may be a header that numbers the columns; if so, remove it \
    (header=False in pandas), and if it is data, write its numbers with decimal points";

fn data_lines(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    let starts_like_a_number = |line: &&str| {
        line.trim_start_matches(['"', '-', '−', '+', '.']).starts_with(|c: char| c.is_ascii_digit())
    };
    text.split(['\n', '\r']).map(str::trim).filter(starts_like_a_number)
}

/// The delimiter of the last line of numbers. Any but a bare comma leaves commas free to be decimal.
fn delimiter(text: &str, columns: Option<usize>) -> Result<u8, String> {
    let line = data_lines(text).next_back().unwrap_or_default();
    let is_spaced = line.split(',').any(|cell| cell.trim().contains(' '));
    let found = [b';', b'\t', b'|'].into_iter().find(|&sign| line.contains(char::from(sign)));
    let could_be_one_column = || {
        let is_one_number = |line: &str| !line.contains(['.', ' ', '"']) && number(line).is_some();
        columns != Some(2) && data_lines(text).all(is_one_number)
    };
    let delimiter = match found {
        Some(sign) => sign,
        None if is_spaced => b' ',
        None if !could_be_one_column() => b',',
        None if columns.is_none() && data_lines(text).all(|line| line.contains(',')) && !line.is_empty() => {
            return Err(format!(
                "`{line}` may be two numbers, or one with a decimal comma; write decimal points"
            ));
        }
        None => b';',
    };
    let has_inner_comma = |line: &&str| match delimiter {
        b',' => line.split('"').skip(1).step_by(2).any(|quoted| quoted.contains(',')),
        _ => line.contains(','),
    };
    match data_lines(text).find(has_inner_comma) {
        Some(line) if data_lines(text).any(|line| line.contains('.')) => {
            let start: String = line.chars().take(40).collect();
            Err(format!(
                "numbers have both points and commas, as in `{start}`; use one decimal sign and no thousands separator"
            ))
        }
        _ => Ok(delimiter),
    }
}

/// The trimmed cells of a record, without the empty ones that pad it.
fn cells(record: &StringRecord, delimiter: u8) -> Vec<&str> {
    let mut cells: Vec<_> =
        record.iter().map(str::trim).filter(|cell| delimiter != b' ' || !cell.is_empty()).collect();
    while cells.pop_if(|cell| cell.is_empty()).is_some() {}
    cells
}

/// A row with a number in it is data, so that a slip in the first row is not dropped in silence.
fn is_header(cells: &[&str]) -> bool {
    let is_data =
        |cell: &&str| number(cell).is_some() || cell.parse::<f64>().is_ok() || is_spreadsheet_error(cell);
    !cells.iter().any(is_data) || cells[0].is_empty() && counts_up(&cells[1..])
}

/// Such as #DIV/0! and #N/A, which would pass for comments.
fn is_spreadsheet_error(cell: &str) -> bool {
    cell.starts_with('#')
        && cell.contains(['!', '?', '/'])
        && !cell.contains(|c: char| c == ' ' || c.is_lowercase())
}

/// Whether names such as x1, x2, x3 are out of order.
fn is_shuffled(names: &[&str]) -> bool {
    let split = |name: &str| {
        let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
        (stem.chars().all(char::is_alphabetic).then(|| stem.to_owned()))
            .zip(name[stem.len()..].parse::<u32>().ok())
    };
    names
        .windows(2)
        .any(|pair| split(pair[0]).zip(split(pair[1])).is_some_and(|(a, b)| a.0 == b.0 && a.1 > b.1))
}

/// Whether the cells are 0, 1, 2, …, as pandas names columns.
fn counts_up(cells: &[&str]) -> bool {
    cells.len() > 1 && cells.iter().enumerate().all(|(i, cell)| cell.parse() == Ok(i))
}

fn number(cell: &str) -> Option<f64> {
    let value = cell.parse().or_else(|_| cell.replace(',', ".").replace('−', "-").parse::<f64>());
    value.ok().filter(|value| value.is_finite())
}

fn not_a_number(cell: &str) -> String {
    match cell {
        "" => "a cell is empty; give every number".into(),
        _ => format!(
            "{:?} is not a finite number; write one such as -1.5e-3",
            cell.chars().take(40).collect::<String>()
        ),
    }
}
