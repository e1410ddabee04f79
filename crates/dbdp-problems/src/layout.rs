//! The tables and keys of a problem file.

use std::collections::BTreeMap;
use std::rc::Rc;

use dbdp::{hilbert_expr, stochastic};

use crate::document::{Item, Section, Value};
use crate::source::Place;
use crate::{Error, Mistake, Result};

/// The tables that state the equation. The keys of `[define]` are the user's, and those of `[solver]` the solver's.
const TABLES: [(&str, &[&str]); 6] = [
    ("space", &["basis", "modes", "length"]),
    (
        "dynamics",
        &[
            "horizon",
            "generator",
            "diffusivity",
            "speed",
            "drift",
            "diffusion",
            "noise",
            "left",
            "right",
            "bottom",
            "top",
            "front",
            "back",
        ],
    ),
    ("jumps", &["rate", "size"]),
    ("start", &["state", "velocity", "spread", "velocity_spread"]),
    ("equation", &["terminal", "driver", "cost", "reward", "discount", "obstacle", "exercise", "exact"]),
    ("exit", &["when", "value"]),
];

/// A problem file that has only known tables and keys, as the whole equation or one component sees it.
#[derive(Clone)]
pub(crate) struct Layout {
    file: Rc<Section>,
    /// The component's name, the place of that, and its table.
    component: Option<(String, Place, Section)>,
}

/// The keys that a component has in place of those of `[dynamics]` and `[start]`.
fn component_keys() -> impl Iterator<Item = &'static str> {
    let tables = TABLES.iter().filter(|(name, _)| ["dynamics", "start"].contains(name));
    tables.flat_map(|(_, keys)| keys.iter().copied()).filter(|&key| key != "horizon")
}

fn as_table<'a>(name: &str, (place, item): &'a (Place, Item)) -> Result<&'a Section> {
    match &item.value {
        Value::Table(table) => Ok(table),
        _ => Err(place.error(Mistake::NotATable { name: name.into() })),
    }
}

fn home_of(key: &str) -> Option<&'static str> {
    TABLES.iter().find(|(_, keys)| keys.contains(&key)).map(|(table, _)| *table)
}

impl Layout {
    pub fn new(file: Section) -> Result<Self> {
        file.allow(
            &[&["define", "solver", "components", "controls"][..], &TABLES.map(|(name, _)| name)].concat(),
            home_of,
        )?;
        for (name, entry) in &file.entries {
            let table = as_table(name, entry)?;
            if let Some((_, keys)) = TABLES.iter().find(|(known, _)| known == name) {
                table.allow(keys, home_of)?;
            }
        }
        Ok(Self { file: Rc::new(file), component: None })
    }

    /// The tables within one, which may have these keys, with their names and places, in their order in the file.
    pub fn subtables(&self, outer: &str, keys: &[&str]) -> Result<Vec<(String, Place, Section)>> {
        let mut tables = Vec::new();
        for (name, entry) in &self.table(outer).entries {
            let table = as_table(&format!("{outer}.{name}"), entry)?;
            table.allow(keys, home_of)?;
            tables.push((name.clone(), entry.0.clone(), table.clone()));
        }
        // Those that overrides add come last.
        tables.sort_by_key(|(_, place, _)| {
            (!Rc::ptr_eq(&place.source, &self.file.place.source), place.span.start)
        });
        Ok(tables)
    }

    /// The file as each component sees it.
    pub fn components(&self) -> Result<Vec<Self>> {
        let components = self
            .subtables("components", &Vec::from_iter(component_keys().chain(TABLES[0].1.iter().copied())))?;
        if let Some((key, item)) = component_keys().find_map(|key| Some((key, self.get(key)?)))
            && !components.is_empty()
        {
            return Err(item.place.error(Mistake::BesideComponents { key }));
        }
        Ok(components.into_iter().map(|own| Self { component: Some(own), ..self.clone() }).collect())
    }

    /// The name of the component that sees it, and the place of that.
    pub fn name(&self) -> Option<(&str, &Place)> {
        self.component.as_ref().map(|(name, place, _)| (name.as_str(), place))
    }

    /// The table of this name, which is empty if the file has none.
    pub fn table(&self, name: &str) -> Section {
        match self.file.get(name) {
            Some(Item { value: Value::Table(table), .. }) => table.clone(),
            _ => Section { entries: BTreeMap::new(), place: self.file.place.clone() },
        }
    }

    /// The value of a key in the component's own table, or without a component anywhere.
    fn own(&self, key: &str) -> Option<&Item> {
        self.component.as_ref().map_or_else(|| self.get(key), |(.., table)| table.get(key))
    }

    /// The value of a key. No two tables share a key, so it needs no table. A component's own comes first.
    pub fn get(&self, key: &str) -> Option<&Item> {
        if let Some(own) = self.component.as_ref().and_then(|(.., table)| table.get(key)) {
            return Some(own);
        }
        match &self.file.get(home_of(key)?)?.value {
            Value::Table(table) => table.get(key),
            _ => None,
        }
    }

    /// The value of a key that must be there, such as `example`.
    pub fn required(&self, key: &'static str, example: &'static str) -> Result<&Item> {
        self.get(key).ok_or_else(|| {
            let home = home_of(key).unwrap_or_default();
            let (table, place) = match self.name() {
                Some((name, place)) => (format!("components.{name}"), place.clone()),
                None => (home.into(), self.table(home).place),
            };
            place.error(Mistake::MissingKey { table, key, example })
        })
    }

    /// Refuses keys that would have no effect without what each `needs`.
    pub fn unused(&self, keys: &[&'static str], needs: &'static str) -> Result<()> {
        match keys.iter().find_map(|key| Some((key, self.own(key)?))) {
            Some((key, item)) => Err(item.place.error(Mistake::UnusedKey { key, needs })),
            None => Ok(()),
        }
    }

    /// Points at the key that the equation's own check found fault with.
    pub fn locate(&self, error: dbdp::Error) -> Error {
        let (names, source) = match &error {
            dbdp::Error::Term { part, source }
            | dbdp::Error::Forward(stochastic::Error::Term { part, source }) => (*part, Some(source)),
            dbdp::Error::Forward(stochastic::Error::Range { name, .. }) => (*name, None),
            dbdp::Error::Forward(stochastic::Error::Generator { .. }) => ("generator", None),
            dbdp::Error::Free { .. } | dbdp::Error::Unpriced | dbdp::Error::Coupled { .. } => {
                let place = self.get("cost").or(self.get("reward")).map(|item| item.place.clone());
                return place.unwrap_or_else(|| self.table("controls").place).error(error);
            }
            dbdp::Error::Endless { what } => (if *what == "terminal" { what } else { "horizon" }, None),
            dbdp::Error::Range { name, .. } => (*name, None),
            dbdp::Error::TwoForms => ("driver", None),
            _ => ("modes", None),
        };
        let is_blamed = |own: &Self| match (source, own.name()) {
            (Some(hilbert_expr::Error::InComponent { name, .. }), Some((own, _))) => name == own,
            _ => false,
        };
        let component = self.components().unwrap_or_default().into_iter().find(is_blamed);
        let item = names.split(' ').find_map(|key| component.as_ref().unwrap_or(self).get(key));
        item.map_or_else(|| self.table("space").place, |item| item.place.clone()).error(error)
    }
}
