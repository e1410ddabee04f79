//! The rows of a CSV file, with what may tell their labels from their numbers.

use crate::TableFault;

/// The most characters of a file that a message quotes.
pub(super) const QUOTED: usize = 40;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cell {
    /// A number without a decimal sign.
    Whole,
    Decimal,
    /// A name or a date.
    Word,
    Other,
}

#[derive(Default)]
pub(super) struct Sheet {
    /// The names above the columns, or above all but the first. There may be none.
    pub header: Vec<String>,
    pub header_line: usize,
    /// The first row of data as it is written, its line, and whether its first cell alone has quotes.
    pub first_row: Vec<String>,
    pub first_line: usize,
    pub is_quoted: bool,
    pub width: usize,
    /// Every row. A cell of the first column that is no number is NaN.
    pub values: Vec<f64>,
    /// How many of them are written without a decimal sign.
    pub wholes: usize,
    pub first_column: Vec<Cell>,
    /// The words in that column, and what is wrong with it if it is meant as numbers.
    pub words: Vec<String>,
    pub first_fault: Option<TableFault>,
}

impl Sheet {
    pub fn rows(&self) -> usize {
        self.first_column.len()
    }

    /// The numbers of the first column.
    pub fn keys(&self) -> Vec<f64> {
        self.values.iter().step_by(self.width).copied().collect()
    }

    /// Adds a row. Its `line` is slow to find, so only a fault asks for it.
    pub fn push(&mut self, cells: &[&str], line: impl Fn() -> usize) -> Result<(), TableFault> {
        let first = match (number(cells[0]), cells[0]) {
            (Some(_), cell) if is_whole(cell) => Cell::Whole,
            (Some(_), _) => Cell::Decimal,
            (None, cell) if is_word(cell) => Cell::Word,
            _ => Cell::Other,
        };
        if matches!(first, Cell::Word | Cell::Other) {
            self.first_fault.get_or_insert_with(|| not_a_number(line(), cells[0]));
            self.words.push(cells[0].into());
        }
        self.first_column.push(first);
        self.values.push(number(cells[0]).unwrap_or(f64::NAN));
        for cell in &cells[1..] {
            self.values.push(number(cell).ok_or_else(|| not_a_number(line(), cell))?);
        }
        self.wholes += cells.iter().filter(|cell| is_whole(cell)).count();
        match cells.len() {
            found if found == self.width => Ok(()),
            1 if first != Cell::Whole && first != Cell::Decimal => Err(not_a_number(line(), cells[0])),
            found => Err(TableFault::Ragged { line: line(), found, first: self.width }),
        }
    }

    pub fn promote_first_row(&mut self) {
        (self.header, self.header_line) = (std::mem::take(&mut self.first_row), self.first_line);
        self.wholes -= self.header.iter().filter(|cell| is_whole(cell)).count();
        self.values.drain(..self.width);
        self.first_column.remove(0);
    }
}

pub(super) fn number(cell: &str) -> Option<f64> {
    let value = cell.parse().or_else(|_| cell.replace(',', ".").replace('−', "-").parse::<f64>());
    value.ok().filter(|value| value.is_finite())
}

pub(super) fn is_whole(cell: &str) -> bool {
    cell.parse::<i64>().is_ok()
}

/// A name, a date or a term such as 3M. A missing number is none, nor is one with a sign such as % or $.
pub(super) fn is_word(cell: &str) -> bool {
    let is_date =
        cell.split(['-', '/', ':']).filter(|part| is_whole(part)).count() > 1 && !cell.starts_with('-');
    let is_name = cell.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with(char::is_alphabetic);
    (is_date || is_name) && cell.parse::<f64>().is_err() && cell != "NA"
}

fn not_a_number(line: usize, cell: &str) -> TableFault {
    match cell {
        "" => TableFault::EmptyCell { line },
        _ => TableFault::NotANumber { line, cell: cell.chars().take(QUOTED).collect() },
    }
}
