//! A problem file as a tree of values that know their places, with overrides laid over it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::rc::Rc;

use dbdp::hilbert_expr::names_in;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::source::Place;
use crate::table::Role;
use crate::{Array, Hint, Mistake, Result, Source, Table};

#[derive(Clone, Debug)]
pub(crate) enum Value {
    Integer(i128),
    Float(f64),
    Text(String),
    List(Vec<Item>),
    Table(Section),
}

#[derive(Clone, Debug)]
pub(crate) struct Item {
    /// Its key, or that of the list that it is in.
    pub key: Rc<str>,
    pub value: Value,
    pub place: Place,
}

/// A TOML table.
#[derive(Clone, Debug)]
pub(crate) struct Section {
    /// Each value, with the place of its key.
    pub entries: BTreeMap<String, (Place, Item)>,
    pub place: Place,
}

/// Places the error of a result on the value that caused it.
pub(crate) trait Blame<T> {
    fn blame(self, item: &Item) -> Result<T>;
}

impl<T, E: Into<Mistake>> Blame<T> for std::result::Result<T, E> {
    fn blame(self, item: &Item) -> Result<T> {
        self.map_err(|error| item.place.error_in(Some(&item.key), error.into()))
    }
}

impl Item {
    fn new(key: Rc<str>, value: &Spanned<DeValue>, source: &Place) -> Result<Self> {
        let place = source.at(value.span());
        let out_of_range = || place.error(Mistake::Overflow);
        let value = match value.get_ref() {
            DeValue::String(text) => Value::Text(text.to_string()),
            DeValue::Integer(digits) => Value::Integer(
                i128::from_str_radix(digits.as_str(), digits.radix()).map_err(|_| out_of_range())?,
            ),
            DeValue::Float(digits) => {
                let may_be_infinite =
                    ["horizon", "min", "max"].contains(&&*key) && digits.as_str().ends_with("inf");
                Value::Float(
                    digits
                        .as_str()
                        .parse()
                        .ok()
                        .filter(|x: &f64| x.is_finite() || may_be_infinite)
                        .ok_or_else(out_of_range)?,
                )
            }
            DeValue::Array(items) => Value::List(
                items.iter().map(|item| Self::new(key.clone(), item, source)).collect::<Result<_>>()?,
            ),
            DeValue::Table(table) => Value::Table(Section::new(table, place.clone())?),
            DeValue::Boolean(_) | DeValue::Datetime(_) => {
                return Err(place.error(Mistake::WrongType { expected: "a number, or a formula in quotes" }));
            }
        };
        Ok(Self { key, value, place })
    }

    pub fn literal(&self) -> Option<f64> {
        match self.value {
            Value::Integer(value) => Some(value as f64),
            Value::Float(value) => Some(value),
            _ => None,
        }
    }

    /// The entries of a list, or else the value itself.
    pub fn entries(&self) -> &[Self] {
        if let Value::List(items) = &self.value { items } else { std::slice::from_ref(self) }
    }

    /// The names in its formulas, at any depth. The name of a file is no formula.
    pub fn names(&self) -> Vec<&str> {
        match &self.value {
            Value::Text(text) => names_in(text),
            Value::List(items) => items.iter().flat_map(Self::names).collect(),
            Value::Table(table) => table.get("kernel").map_or_else(Vec::new, Self::names),
            _ => Vec::new(),
        }
    }

    /// The key and value of a table such as `{ kernel = "..." }`, if this is a table at all.
    pub fn form(&self, keys: &'static [&'static str]) -> Result<Option<(&str, &Self)>> {
        let Value::Table(table) = &self.value else { return Ok(None) };
        table.allow(keys, |_| None)?;
        match table.entries.first_key_value() {
            Some((key, (_, item))) if table.entries.len() == 1 => Ok(Some((key, item))),
            _ => Err(self.place.error(Mistake::NotOneForm { keys })),
        }
    }

    /// The file that this names, beside the file that names it.
    fn path(&self) -> Result<PathBuf> {
        match &self.value {
            Value::Text(name) => Ok(self.place.source.folder.join(name)),
            _ => Err(Mistake::WrongType { expected: "the name of a file in quotes, or lists of numbers" })
                .blame(self),
        }
    }

    /// Lists within lists, which may stand in place of a file's name.
    fn listed(&self) -> Result<Option<Array>> {
        let (mut shape, mut level) = (Vec::new(), vec![self]);
        while let Value::List(first) = &level[0].value {
            let fits = |item: &&&Self| matches!(&item.value, Value::List(own) if own.len() == first.len() && !own.is_empty());
            if let Some(item) = level.iter().find(|item| !fits(item)) {
                return Err(Mistake::RaggedMatrix).blame(item);
            }
            shape.push(first.len());
            level = level.into_iter().flat_map(Self::entries).collect();
        }
        let number =
            |item: &Self| item.literal().ok_or(Mistake::WrongType { expected: "a number" }).blame(item);
        let array = || {
            Ok(Array {
                shape: shape.clone(),
                values: level.iter().copied().map(number).collect::<Result<_>>()?,
            })
        };
        (!shape.is_empty()).then(array).transpose()
    }

    /// The table that this lists, or that is in the file that it names.
    pub fn table(&self, role: Role) -> Result<Table> {
        let Some(Array { shape, values }) = self.listed()? else {
            return Table::read_as(&self.path()?, role).blame(self);
        };
        Ok(Table { columns: Table::columns_of(&shape, role.columns()).blame(self)?, values })
    }

    /// The same for an array. One row or column has one axis.
    pub fn array(&self, role: Role) -> Result<Array> {
        match self.listed()? {
            Some(Array { shape, values }) => Ok(Array { shape: Array::squeezed(shape), values }),
            None => Array::read_as(&self.path()?, role).blame(self),
        }
    }

    /// The choice that this names.
    pub fn one_of<T: Clone>(&self, choices: &[(&'static str, T)]) -> Result<T> {
        let word = if let Value::Text(word) = &self.value { word.trim() } else { "" };
        match choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(word)) {
            Some((_, choice)) => Ok(choice.clone()),
            None => Err(self
                .place
                .error(Mistake::UnknownChoice { choices: choices.iter().map(|(name, _)| *name).collect() })),
        }
    }
}

impl Section {
    fn new(table: &DeTable, place: Place) -> Result<Self> {
        let entries = table.iter().map(|(key, value)| {
            Ok((
                key.get_ref().to_string(),
                (place.at(key.span()), Item::new(key.get_ref().as_ref().into(), value, &place)?),
            ))
        });
        Ok(Self { entries: entries.collect::<Result<_>>()?, place })
    }

    pub fn parse(source: Source) -> Result<Self> {
        let start = Place { source: Rc::new(source), span: 0..0 };
        let table = DeTable::parse(&start.source.text).map_err(|error| {
            let place = start.at(error.span().unwrap_or(0..0));
            let remedy = match start.source.text[place.span.start..].trim_start().chars().next() {
                Some('“' | '”' | '‘' | '’') => "use straight quotes",
                _ if error.message().contains("duplicate") => "keep one of the two",
                _ => "write key = 0.5 with a decimal point, or key = \"formula\" in quotes",
            };
            place.error(Mistake::NotToml { source: error, remedy })
        })?;
        Self::new(table.get_ref(), start.clone())
    }

    /// Applies `table.key=value`. A value that is not TOML is a formula or a word without its quotes.
    pub fn set(&mut self, assignment: &str) -> Result<()> {
        let (key, value) = assignment.split_once('=').unwrap_or((assignment, ""));
        let (key, value) = (key.trim(), value.trim());
        let source = |value: &str| Source::new("command line", format!("{key}={value}"));
        if value.is_empty() || !key.contains('.') {
            let place = Place { source: Rc::new(source(value)), span: 0..key.len() };
            return Err(place.error(Mistake::NotAnAssignment));
        }
        let change = Self::parse(source(value))
            .or_else(|_| Self::parse(source(&toml::Value::from(value).to_string())))?;
        // A component or a control is a table within a table.
        let depth =
            1 + usize::from(["components", "controls"].iter().any(|&key| change.entries.contains_key(key)));
        self.merge(change, depth);
        Ok(())
    }

    /// Takes the entries of `change`. Tables down to this depth keep their other keys.
    fn merge(&mut self, change: Self, depth: usize) {
        for (name, (place, item)) in change.entries {
            match (self.entries.get_mut(&name).map(|(_, old)| &mut old.value), item.value) {
                (Some(Value::Table(old)), Value::Table(new)) if depth > 0 => old.merge(new, depth - 1),
                (_, value) => drop(self.entries.insert(name, (place, Item { value, ..item }))),
            }
        }
    }

    pub fn get(&self, key: &str) -> Option<&Item> {
        self.entries.get(key).map(|(_, item)| item)
    }

    /// Refuses any other key. `home` may know the table that an unknown key belongs in.
    pub fn allow(&self, keys: &[&str], home: impl Fn(&str) -> Option<&'static str>) -> Result<()> {
        let Some((name, (place, _))) = self.entries.iter().find(|(name, _)| !keys.contains(&name.as_str()))
        else {
            return Ok(());
        };
        let hint = home(name).map_or_else(|| Hint::among(name, keys), Hint::Table);
        Err(place.error(Mistake::UnknownKey { key: name.clone(), hint }))
    }
}
