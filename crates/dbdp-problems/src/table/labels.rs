//! Tells the labels of rows and columns from the numbers, or says why that cannot be told.

use super::sheet::{Cell, Sheet, is_whole, number};
use super::{Parsed, Role, Table};
use crate::TableFault;

/// The numbers of a sheet, without its labels.
pub(super) fn strip(mut sheet: Sheet, role: Role) -> Parsed {
    if sheet.header.is_empty() && names_columns(&sheet, role)? {
        sheet.promote_first_row();
    }
    let has_labels = names_rows(&sheet, role)?;
    let columns = sheet.width - usize::from(has_labels);
    let names = &sheet.header[sheet.header.len().saturating_sub(columns)..];
    if is_shuffled(names) {
        return Err(TableFault::ShuffledColumns { line: sheet.header_line });
    }
    match role {
        Role::Matrix(_) if has_labels && is_permuted(names, &sheet) => {
            Err(TableFault::ShuffledRows { line: sheet.header_line })
        }
        Role::Values | Role::Measured | Role::InTime if is_other_grid(names) => {
            Err(TableFault::UnevenColumns { line: sheet.header_line })
        }
        _ if has_labels => {
            let mut place = (0..sheet.width).cycle();
            sheet.values.retain(|_| place.next() != Some(0));
            Ok(Table { columns, values: sheet.values })
        }
        _ => sheet.first_fault.map_or(Ok(Table { columns, values: sheet.values }), Err),
    }
}

/// Whether a first row of numbers is a header, as pandas writes 0, 1, 2 or the points of a grid.
fn names_columns(sheet: &Sheet, role: Role) -> Result<bool, TableFault> {
    let (Sheet { width, first_row, first_line: line, .. }, rows) = (sheet, sheet.rows());
    let (first, others) = sheet.values.split_at(*width);
    let is_counted = first_row.iter().all(|cell| is_whole(cell)) && is_numbering(first);
    // A column from pandas has decimal points in all its numbers, or in none.
    let is_numbered = match (first[0], width) {
        (0.0, 1) => is_counted && (sheet.wholes == 1 || sheet.wholes == rows),
        (0.0, _) => is_counted,
        _ => is_counted && *width > 1 && sheet.wholes == *width,
    };
    let rises = |row: &[f64]| row.is_sorted_by(|a, b| a < b);
    // `numpy.savetxt` writes exponents, and never such a header.
    let is_grid = first[0] == 0.0
        && *width > 2
        && !first_row[0].contains(['e', 'E'])
        && rises(first)
        && (is_even(first) || !others.chunks(*width).any(rises));
    let due = match role {
        Role::Matrix(Some(size)) => Some(size),
        Role::Coefficients(Some(size @ 2..)) if *width == 1 => Some(size),
        _ => None,
    };
    match due {
        _ if rows == 1 => Ok(false),
        Some(due) => Ok(rows == due + 1 && (is_numbered || *width > 1 && rises(first))),
        None if is_numbered => Err(TableFault::NumberedColumns { line: *line }),
        None if is_grid && matches!(role, Role::Values | Role::Measured) => {
            Err(TableFault::GridColumns { line: *line })
        }
        None => Ok(false),
    }
}

/// Whether the first column holds labels.
fn names_rows(sheet: &Sheet, role: Role) -> Result<bool, TableFault> {
    let Sheet { header, width, first_column, .. } = sheet;
    if *width == 1 {
        return Ok(false);
    }
    let all = |kind| first_column.iter().all(|&cell| cell == kind);
    let is_counted = all(Cell::Whole) && sheet.rows() > 1 && is_numbering(&sheet.keys());
    let is_keyed = role == Role::InTime || role == Role::Measured && *width == 2;
    let name = header.first().filter(|_| header.len() == *width);

    // pandas and R leave the corner empty, and R's `write.table` leaves it out.
    if name.is_some_and(String::is_empty) {
        let holds_keys =
            is_keyed && sheet.first_fault.is_none() && !(all(Cell::Whole) && is_even(&sheet.keys()));
        return Ok(!holds_keys);
    }
    if header.len() + 1 == *width
        && (sheet.is_quoted
            || is_counted && (sheet.keys()[0] == 1.0 || header.len() > 1 && is_series(header)))
    {
        return Ok(true);
    }
    if first_column.contains(&Cell::Word) && !first_column.contains(&Cell::Other) {
        // One word among numbers is a slip, and so is a word that stands alone.
        return Ok(all(Cell::Word) && (sheet.rows() > 1 || !header.is_empty()));
    }
    if is_keyed || sheet.first_fault.is_some() {
        return Ok(false);
    }
    // Whether its name is, or is not, one of a series such as x1, x2, x3.
    let is_apart = name
        .zip(header.get(1))
        .and_then(|(name, next)| is_series(&header[1..]).then(|| stem(name) != stem(next)));
    let stands_out = is_counted && sheet.wholes < sheet.values.len();
    let looks_numbered =
        stands_out && (name.is_some() || sheet.wholes == sheet.rows() && sheet.keys()[0] == 0.0);
    let is_beyond_header = header.len() > 1 && header.len() + 1 == *width && all(Cell::Whole);
    let doubt = Err(TableFault::FirstColumn { line: sheet.first_line });
    match (role.columns(), is_apart) {
        (_, Some(false)) => Ok(false),
        (Some(due), _) if due + 1 == *width => Ok(is_apart.is_some() || looks_numbered || is_beyond_header),
        (Some(_), Some(true)) if stands_out => doubt,
        (Some(_), _) => Ok(false),
        (None, Some(true)) if all(Cell::Whole) => Ok(true),
        (None, Some(true)) => doubt,
        (None, None) if looks_numbered || is_beyond_header => doubt,
        (None, None) => Ok(false),
    }
}

/// Whether the numbers count up from 0 or 1.
fn is_numbering(numbers: &[f64]) -> bool {
    [0.0, 1.0].contains(&numbers[0]) && numbers.windows(2).all(|pair| pair[1] == pair[0] + 1.0)
}

/// Whether the numbers rise evenly, up to the rounding of a label.
fn is_even(numbers: &[f64]) -> bool {
    let gap = (numbers[numbers.len() - 1] - numbers[0]) / (numbers.len() - 1) as f64;
    (1..numbers.len()).all(|i| (numbers[i] - numbers[0] - gap * i as f64).abs() < 0.1 * gap)
}

/// Whether the names are points, but not those of an even grid from 0.
fn is_other_grid(names: &[String]) -> bool {
    let points: Option<Vec<_>> = names.iter().map(|name| number(name)).collect();
    points.is_some_and(|points| {
        points.len() > 2 && !is_numbering(&points) && !(points[0] == 0.0 && is_even(&points))
    })
}

/// What stands before the number that a name ends in, if it ends in one.
fn stem(name: &str) -> Option<&str> {
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.' || c == ',');
    (stem.len() < name.len()).then_some(stem)
}

/// Whether the names differ only in the numbers that they end in.
fn is_series(names: &[String]) -> bool {
    names.iter().all(|name| stem(name).is_some() && stem(name) == stem(&names[0]))
}

/// Whether names such as x1, x2, x3 are out of order.
fn is_shuffled(names: &[String]) -> bool {
    fn split(name: &str) -> Option<(&str, u32)> {
        let stem = stem(name).filter(|stem| stem.chars().all(char::is_alphabetic))?;
        Some((stem, name[stem.len()..].parse().ok()?))
    }
    names
        .windows(2)
        .any(|pair| split(&pair[0]).zip(split(&pair[1])).is_some_and(|(a, b)| a.0 == b.0 && a.1 > b.1))
}

/// Whether the rows have the names of the columns, in another order.
fn is_permuted(columns: &[String], sheet: &Sheet) -> bool {
    fn differ_in_order<T: PartialEq>(columns: &[T], rows: &[T]) -> bool {
        rows.len() == columns.len() && rows != columns && rows.iter().all(|row| columns.contains(row))
    }
    let numbered = Vec::from_iter(columns.iter().filter_map(|name| number(name)));
    differ_in_order(columns, &sheet.words) || differ_in_order(&numbered, &sheet.keys())
}
