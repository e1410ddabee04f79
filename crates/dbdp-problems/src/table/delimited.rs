//! CSV and its relatives, as spreadsheets, pandas and `numpy.savetxt` write them.

use csv::{ReaderBuilder, StringRecord};

use super::{Parsed, Table};
use crate::TableFault;

/// The most characters of a file that a message quotes.
const QUOTED: usize = 40;

pub(super) fn parse(text: &str, columns: Option<usize>) -> Parsed {
    let delimiter = delimiter(text, columns)?;
    let mut reader = ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    let (mut table, mut record) = (Table { columns: 0, values: Vec::new() }, StringRecord::new());
    let mut has_row_names = false;
    while reader.read_record(&mut record)? {
        let line = || {
            // A record's position is that of the blank lines before it.
            let after = &text[record.position().map_or(0, |position| position.byte() as usize)..];
            let before = &text[..text.len() - after.trim_start_matches(['\r', '\n']).len()];
            before.matches('\n').count() + 1
        };
        let cells = cells(&record, delimiter);
        if cells.first().is_none_or(|first| first.starts_with('#') && !is_spreadsheet_error(first)) {
            continue;
        }
        if table.values.is_empty() && is_header(&cells) {
            if is_shuffled(&cells) {
                return Err(TableFault::ShuffledColumns { line: line() });
            }
            // pandas and R leave the corner empty above the names of the rows.
            has_row_names = cells[0].is_empty();
            continue;
        }
        let cells = &cells[usize::from(has_row_names)..];
        if table.values.is_empty() {
            if counts_up(cells) && text.contains('.') {
                return Err(TableFault::NumberedColumns { line: line() });
            }
            table.columns = cells.len();
        }
        for cell in cells {
            table.values.push(number(cell).ok_or_else(|| not_a_number(line(), cell))?);
        }
        if cells.len() != table.columns {
            return Err(TableFault::Ragged { line: line(), found: cells.len(), first: table.columns });
        }
    }
    Ok(table)
}

fn data_lines(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    let starts_like_a_number = |line: &&str| {
        line.trim_start_matches(['"', '-', '−', '+', '.']).starts_with(|c: char| c.is_ascii_digit())
    };
    text.split(['\n', '\r']).map(str::trim).filter(starts_like_a_number)
}

/// The delimiter of the last line of numbers. Any but a bare comma leaves commas free to be decimal.
fn delimiter(text: &str, columns: Option<usize>) -> Result<u8, TableFault> {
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
            return Err(TableFault::AmbiguousComma { text: line.into() });
        }
        None => b';',
    };
    let has_inner_comma = |line: &&str| match delimiter {
        b',' => line.split('"').skip(1).step_by(2).any(|quoted| quoted.contains(',')),
        _ => line.contains(','),
    };
    match data_lines(text).find(has_inner_comma) {
        Some(line) if data_lines(text).any(|line| line.contains('.')) => {
            Err(TableFault::TwoDecimalSigns { text: line.chars().take(QUOTED).collect() })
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

fn not_a_number(line: usize, cell: &str) -> TableFault {
    match cell {
        "" => TableFault::EmptyCell { line },
        _ => TableFault::NotANumber { line, cell: cell.chars().take(QUOTED).collect() },
    }
}
