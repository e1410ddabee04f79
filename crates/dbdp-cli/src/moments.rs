//! The mean and standard deviation, over paths, of each number at each time.

use serde_json::{Value, json};

use crate::columns::Columns;
use crate::records::Field;

pub struct Moments {
    paths: f64,
    sums: Vec<f64>,
    squares: Vec<f64>,
}

impl Moments {
    /// Adds a path's numbers from `place` on to a list of the sums and then the sums of squares.
    pub fn add(totals: &mut [f64], place: usize, numbers: &[f64]) {
        let (sums, squares) = totals.split_at_mut(totals.len() / 2);
        for ((sum, square), value) in sums[place..].iter_mut().zip(&mut squares[place..]).zip(numbers) {
            *sum += value;
            *square += value * value;
        }
    }

    /// From such a list over this many paths.
    pub fn new(mut sums: Vec<f64>, paths: usize) -> Self {
        Self { paths: paths as f64, squares: sums.split_off(sums.len() / 2), sums }
    }

    fn mean(&self, i: usize) -> f64 {
        self.sums[i] / self.paths
    }

    fn deviation(&self, i: usize) -> f64 {
        (self.squares[i] / self.paths - self.mean(i).powi(2)).max(0.0).sqrt()
    }

    /// `mean` and `deviation`, each with a list over time for each field.
    pub fn to_json(&self, fields: &[Field]) -> Value {
        let by_field = |moment: fn(&Self, usize) -> f64| {
            Columns::from_rows(fields, &(0..self.sums.len()).map(|i| moment(self, i)).collect::<Vec<_>>())
        };
        json!({"mean": by_field(Self::mean), "deviation": by_field(Self::deviation)})
    }

    /// The first numbers of each field, at about ten of the times.
    pub fn to_table(&self, fields: &[Field], times: &[f64]) -> String {
        let (mut shown, mut width) = (Vec::new(), 0);
        for field in fields {
            shown.extend(field.column_names().zip(width..).take(2));
            width += field.width();
        }
        let mut table = format!("{:>8}", "t");
        table.extend(shown.iter().map(|(name, _)| format!("{name:>12}{:12}", "")));
        let (last, stride) = (times.len() - 1, times.len().div_ceil(11));
        for row in (0..last).step_by(stride).chain([last]) {
            table += &format!("\n{:8.4}", times[row]);
            let cells = shown.iter().map(|(_, column)| row * width + column);
            table.extend(cells.map(|i| format!("{:12.4e} ± {:9.2e}", self.mean(i), self.deviation(i))));
        }
        table
    }
}
