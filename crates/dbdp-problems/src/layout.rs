//! The tables and keys of a problem file.

use std::collections::BTreeMap;

use crate::document::{Item, Section, Value};
use crate::{Mistake, Result};

/// The tables that state the equation. The keys of `[define]` are the user's, and those of `[solver]` the solver's.
const TABLES: [(&str, &[&str]); 5] = [
    ("space", &["basis", "modes", "length"]),
    ("dynamics", &["horizon", "generator", "diffusivity", "speed", "drift", "diffusion", "noise"]),
    ("jumps", &["rate", "size"]),
    ("start", &["state", "velocity", "spread", "velocity_spread"]),
    ("equation", &["terminal", "driver", "obstacle", "exact"]),
];

/// A problem file that has only known tables and keys.
pub(crate) struct Layout(Section);

fn home_of(key: &str) -> Option<&'static str> {
    TABLES.iter().find(|(_, keys)| keys.contains(&key)).map(|(table, _)| *table)
}

impl Layout {
    pub fn new(file: Section) -> Result<Self> {
        file.allow(&[&["define", "solver"][..], &TABLES.map(|(name, _)| name)].concat(), home_of)?;
        for (name, (place, item)) in &file.entries {
            let Value::Table(table) = &item.value else {
                return Err(place.error(Mistake::NotATable { name: name.clone() }));
            };
            if let Some((_, keys)) = TABLES.iter().find(|(known, _)| known == name) {
                table.allow(keys, home_of)?;
            }
        }
        Ok(Self(file))
    }

    /// The table of this name, which is empty if the file has none.
    pub fn table(&self, name: &str) -> Section {
        match self.0.get(name) {
            Some(Item { value: Value::Table(table), .. }) => table.clone(),
            _ => Section { entries: BTreeMap::new(), place: self.0.place.clone() },
        }
    }

    /// The value of a key. No two tables share a key, so it needs no table.
    pub fn get(&self, key: &str) -> Option<&Item> {
        match &self.0.get(home_of(key)?)?.value {
            Value::Table(table) => table.get(key),
            _ => None,
        }
    }

    /// The value of a key that must be there, such as `example`.
    pub fn required(&self, key: &'static str, example: &'static str) -> Result<&Item> {
        self.get(key).ok_or_else(|| {
            let table = home_of(key).unwrap_or_default();
            self.table(table).place.error(Mistake::MissingKey { table, key, example })
        })
    }

    /// Refuses keys that would have no effect without what each `needs`.
    pub fn unused(&self, keys: &[&'static str], needs: &'static str) -> Result<()> {
        match keys.iter().find_map(|key| Some((key, self.get(key)?))) {
            Some((key, item)) => Err(item.place.error(Mistake::UnusedKey { key, needs })),
            None => Ok(()),
        }
    }
}
