//! Fields and numbers that are known by measured values.

use hilbert::{MAX_AXES, Operator};

use super::{Form, Term};
use crate::Error;

fn rise(places: &[f64]) -> bool {
    places.is_sorted_by(|a, b| a < b) && places.iter().all(|place| place.is_finite())
}

/// Whether these can be the places of a measured field.
pub(super) fn are_sound(places: &[Vec<f64>]) -> bool {
    (1..=MAX_AXES).contains(&places.len()) && places.iter().all(|along| along.len() >= 2 && rise(along))
}

impl Term {
    /// A sequence of just these elements. Unlike a [list](Self::list), it is never filled up.
    pub fn vector(values: &[f64]) -> Self {
        Self::new(Form::List(values.to_vec()), &[])
    }

    /// The field that has the elements of this sequence as its values on a grid, with the last axis
    /// fastest, and straight lines between them.
    ///
    /// `places` has the grid's points on each axis, as shares of its length. The outermost values
    /// extend to the ends.
    pub fn measured_at(&self, places: &[Vec<f64>]) -> Self {
        Self::new(Form::Measured(places.into()), &[self])
    }

    /// The sequence that has these `rows`, which lie end to end, at these rising times. Straight lines
    /// join them, and the first and the last hold before and after.
    pub fn in_time(times: &[f64], rows: &[f64]) -> Self {
        if times.is_empty() || !rise(times) || rows.is_empty() || !rows.len().is_multiple_of(times.len()) {
            return Self::invalid(Error::Measured);
        }
        let (width, last) = (rows.len() / times.len(), times.len() - 1);
        let first = Self::vector(&rows[..width]);
        if last == 0 {
            return first;
        }
        let spans: Vec<_> = times.windows(2).map(|pair| pair[1] - pair[0]).collect();
        let passed = ((Self::t() - Self::vector(&times[..last])) / Self::vector(&spans)).max(0.0).min(1.0);
        let changes = Operator::from_fn(width, last, |i, j| rows[(j + 1) * width + i] - rows[j * width + i]);
        first + passed.apply(&changes)
    }
}
