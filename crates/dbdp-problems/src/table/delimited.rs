//! CSV and its relatives, as spreadsheets, pandas, R and `numpy.savetxt` write them.

use csv::{Reader, ReaderBuilder, StringRecord};

use super::sheet::{QUOTED, Sheet, is_whole, is_word, number};
use super::{Parsed, Role, labels};
use crate::TableFault;

pub(super) fn parse(text: &str, role: Role) -> Parsed {
    let delimiter = delimiter(text, role.columns())?;
    let mut reader = reader(text, delimiter);
    let (mut sheet, mut record, mut above) = (Sheet::default(), StringRecord::new(), Vec::new());
    // The columns of an index with several levels, but for its last.
    let mut levels = 0;
    while reader.read_record(&mut record)? {
        // A record's position is that of the blank lines before it.
        let rest = text[record.position().map_or(0, |position| position.byte() as usize)..]
            .trim_start_matches(['\r', '\n']);
        let line = || text[..text.len() - rest.len()].matches('\n').count() + 1;
        let mut cells = cells(&record, delimiter);
        if cells.first().is_none_or(|first| first.starts_with('#') && !is_spreadsheet_error(first)) {
            continue;
        }
        if sheet.rows() == 0 {
            let has_header =
                above.iter().any(|(names, _): &(Vec<String>, _)| names.len() + 1 >= cells.len().max(2));
            let below = lines(rest).nth(1).map(|next| split(next, delimiter)).unwrap_or_default();
            let below = self::cells(&below, delimiter);
            // Between spaces an empty corner does not show, and R leaves it out.
            if below.len() == cells.len() + 1
                && !has_header
                && (rest.starts_with([' ', '\t']) || rest.starts_with("\"\"") || counts_up(&cells))
            {
                cells.insert(0, "");
            }
            if is_header(&cells, &below, has_header) || is_all_quoted(rest, delimiter) {
                // pandas gives these names to the empty ones of a file that it has read.
                let name = |cell: &&str| if cell.starts_with("Unnamed: ") { "" } else { cell }.to_owned();
                above.push((cells.iter().map(name).collect(), line()));
                continue;
            }
            let is_named =
                |(names, _): &(Vec<String>, _)| (cells.len() + 1..=record.len()).contains(&names.len());
            if delimiter != b' ' && above.last().is_some_and(is_named) {
                return Err(TableFault::EmptyCell { line: line() });
            }
            // The other lines are titles.
            let fits = |missing| above.iter().rfind(|(names, _)| names.len() + missing == cells.len());
            (sheet.header, sheet.header_line) = fits(0).or(fits(1)).cloned().unwrap_or_default();
            levels = sheet.header.iter().take_while(|name| name.is_empty()).count().saturating_sub(1);
            sheet.header.drain(..levels);
            sheet.first_row = cells[levels..].iter().map(ToString::to_string).collect();
            (sheet.width, sheet.first_line) = (sheet.first_row.len(), line());
            sheet.is_quoted = rest.starts_with('"') && !cells[0].contains([',', '.']);
        }
        sheet.push(&cells[levels.min(cells.len() - 1)..], line)?;
    }
    if sheet.rows() == 0 { Err(TableFault::Empty) } else { labels::strip(sheet, role) }
}

fn reader(text: &str, delimiter: u8) -> Reader<&[u8]> {
    ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(text.as_bytes())
}

fn split(line: &str, delimiter: u8) -> StringRecord {
    reader(line, delimiter).into_records().flatten().next().unwrap_or_default()
}

fn lines(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'))
}

fn data_lines(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    lines(text).filter(|line| {
        line.trim_start_matches(['"', '-', '−', '+', '.']).starts_with(|c: char| c.is_ascii_digit())
    })
}

/// The delimiter of the last line of numbers. Any but a bare comma leaves commas free to be decimal.
fn delimiter(text: &str, columns: Option<usize>) -> Result<u8, TableFault> {
    let line = lines(text).rfind(|line| line.contains(|c: char| c.is_ascii_digit())).unwrap_or_default();
    // A label may have spaces of its own.
    let parts_numbers = |cell: &str| {
        let mut words = cell.split_whitespace().rev().map(|word| number(word.trim_matches('"')));
        words.next().flatten().and(words.next().flatten()).is_some()
    };
    let is_spaced = if line.contains(',') { line.split(',').any(parts_numbers) } else { line.contains(' ') };
    let found = b";\t|".iter().copied().find(|&sign| line.contains(char::from(sign)));
    let could_be_one_column = || {
        let is_one_number = |line: &str| !line.contains(['.', ' ', '"']) && number(line).is_some();
        let has_two_names = lines(text).any(|line| {
            line.contains(',') && !line.contains(' ') && number(line).is_none() || line.starts_with(',')
        });
        columns != Some(2) && data_lines(text).chain([line]).all(is_one_number) && !has_two_names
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
        b',' => {
            line.split('"').skip(1).step_by(2).any(|quoted| quoted.contains(',') && !quoted.contains(' '))
        }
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

/// A row with a number in it is data, so that a slip in the first row is not dropped in silence. But
/// the first header may name its columns by numbers, after a corner that is empty or a word.
fn is_header(cells: &[&str], below: &[&str], has_header: bool) -> bool {
    let is_data =
        |cell: &&str| number(cell).is_some() || cell.parse::<f64>().is_ok() || is_spreadsheet_error(cell);
    let (corners, names) = cells.split_at(cells.iter().take_while(|cell| !is_data(cell)).count());
    match corners {
        _ if names.is_empty() => true,
        _ if has_header => false,
        ["", "", ..] => true,
        ["" | "Unnamed: 0", ..] => rises(names) || names.iter().all(|name| is_whole(name)),
        // A matrix names its first row as it does its first column.
        [name] => {
            is_word(name)
                && (counts_up(names) || names.len() > 1 && rises(names) && below.first() == names.first())
        }
        _ => false,
    }
}

fn rises(cells: &[&str]) -> bool {
    let points: Option<Vec<_>> = cells.iter().map(|cell| number(cell)).collect();
    points.is_some_and(|points| points.is_sorted_by(|a, b| a < b))
}

/// Whether the cells rise from 0, as the numbers of columns or the points of a grid do.
fn counts_up(cells: &[&str]) -> bool {
    number(cells[0]) == Some(0.0) && (is_whole(cells[0]) || cells.len() > 2) && rises(cells)
}

/// Whether this line has quotes around each cell and the next has not, as R writes names above numbers.
fn is_all_quoted(text: &str, delimiter: u8) -> bool {
    let is_quoted = |line: &str| {
        line.split(char::from(delimiter))
            .all(|cell| cell.len() > 1 && cell.starts_with('"') && cell.ends_with('"'))
    };
    let mut lines = lines(text);
    lines.next().is_some_and(is_quoted) && lines.next().is_some_and(|next| !next.ends_with('"'))
}

/// Such as #DIV/0! and #N/A, which would pass for comments.
fn is_spreadsheet_error(cell: &str) -> bool {
    cell.starts_with('#')
        && cell.contains(['!', '?', '/'])
        && !cell.contains(|c: char| c == ' ' || c.is_lowercase())
}
