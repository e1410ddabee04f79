//! The values that a sweep gives to one key.

use std::str::FromStr;

use crate::{Error, Result};

/// The most values of a sweep.
pub const MAX_VALUES: usize = 10_000;

/// A key, and the values to give it in turn. It is read from `KEY=A,B,C` or `KEY=FROM:TO:COUNT`.
///
/// ```
/// use dbdp_problems::Variation;
///
/// assert_eq!("define.c=0.1:0.4:4".parse::<Variation>()?.values, ["0.1", "0.2", "0.3", "0.4"]);
/// assert_eq!("dynamics.drift=0, max(x, 0)".parse::<Variation>()?.values, ["0", "max(x, 0)"]);
/// # Ok::<(), dbdp_problems::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Variation {
    /// Such as `define.c`.
    pub key: String,
    /// Each as it would follow the key in an override.
    pub values: Vec<String>,
}

impl Variation {
    /// The override for each value.
    pub fn assignments(&self) -> impl Iterator<Item = String> {
        self.values.iter().map(|value| format!("{}={value}", self.key))
    }
}

impl FromStr for Variation {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (key, values) = text.split_once('=').unwrap_or_default();
        let values = match values.split(':').collect::<Vec<_>>()[..] {
            [from, to, count] => range(from, to, count),
            [list] => Some(entries(list)),
            _ => None,
        };
        let values = values.filter(|values| key.contains('.') && !values.iter().any(String::is_empty));
        Ok(Self {
            key: key.trim().into(),
            values: values.ok_or(Error::Variation { text: text.into(), most: MAX_VALUES })?,
        })
    }
}

/// Evenly spaced numbers, without the digits that only rounding gives them.
fn range(from: &str, to: &str, count: &str) -> Option<Vec<String>> {
    let [from, to] = [from, to].map(|end| end.trim().parse().ok().filter(|end: &f64| end.is_finite()));
    let (from, to, count) =
        (from?, to?, count.trim().parse().ok().filter(|count| (2..=MAX_VALUES).contains(count))?);
    let decimals = (13.0 - from.abs().max(to.abs()).log10()).clamp(0.0, 320.0) as usize;
    let value = |j: usize| format!("{:.decimals$}", from + (to - from) * j as f64 / (count - 1) as f64);
    (0..count)
        .map(|j| Some(format!("{:?}", value(j).parse::<f64>().ok()? + 0.0).trim_end_matches(".0").into()))
        .collect()
}

/// The parts between the commas that stand outside all brackets.
fn entries(list: &str) -> Vec<String> {
    let mut depth = 0;
    let is_between = |sign: char| {
        depth += i32::from("([{".contains(sign)) - i32::from(")]}".contains(sign));
        sign == ',' && depth == 0
    };
    list.split(is_between).map(|entry| entry.trim().into()).collect()
}
