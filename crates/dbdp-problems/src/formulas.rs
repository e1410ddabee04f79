//! Values as terms, with the names of `[define]`.

use std::collections::BTreeMap;

use dbdp::hilbert::{Basis, Operator};
use dbdp::hilbert_expr::{self, Scope, Term, Variable, names_in, parse};

use crate::document::{Blame, Item, Section, Value};
use crate::table::Role;
use crate::{Mistake, Result, measured};

/// The most names in `[define]`.
pub const MAX_DEFINITIONS: usize = 1000;

/// Variables that only a kernel or a diffusion can use, so a file may take their names for itself.
const YIELDING: [Variable; 3] = [Variable::R, Variable::W, Variable::Wk];

/// The names that a file's formulas can use, beyond the built-in ones.
pub(crate) struct Formulas {
    names: BTreeMap<String, Term>,
}

impl Formulas {
    /// Reads `[define]`, whose entries may use each other in any order, and the `components`.
    pub fn new(define: &Section, basis: &Basis, components: Vec<(String, Term)>) -> Result<Self> {
        let taken = components.iter().find_map(|(name, _)| define.entries.get_key_value(name));
        if let Some((name, (place, _))) = taken {
            return Err(place.error(Mistake::Taken { name: name.clone() }));
        }
        let modes = ("modes".into(), (basis.modes() as f64).into());
        Self::read(
            define,
            define.entries.keys().map(String::as_str),
            basis,
            components.into_iter().chain([modes]),
        )
    }

    /// Only the definitions that these items need, before the space is known.
    pub fn needed_by<'a>(define: &'a Section, items: impl IntoIterator<Item = &'a Item>) -> Result<Self> {
        let basis = Basis::sine(1).expect("one mode is in range");
        Self::read(define, items.into_iter().flat_map(Item::names), &basis, [])
    }

    fn read<'a>(
        define: &'a Section,
        wanted: impl Iterator<Item = &'a str>,
        basis: &Basis,
        given: impl IntoIterator<Item = (String, Term)>,
    ) -> Result<Self> {
        if define.entries.len() > MAX_DEFINITIONS {
            return Err(define.place.error(Mistake::TooManyNames { most: MAX_DEFINITIONS }));
        }
        let mut waiting = BTreeMap::new();
        for (name, (place, item)) in &define.entries {
            check_name(name, &[]).map_err(|mistake| place.error(mistake))?;
            let mut needs = item.names();
            needs.retain(|need| define.entries.contains_key(*need));
            waiting.insert(name.as_str(), (item, needs));
        }
        let yielding = YIELDING.map(|variable| (variable.name().into(), variable.into()));
        let mut formulas = Self { names: yielding.into_iter().chain(given).collect() };
        for first in wanted {
            // Follow what each name waits for, down to one that waits for nothing.
            let mut chain = vec![first];
            while let Some(&name) = chain.last() {
                let Some((item, needs)) = waiting.get_mut(name) else { break };
                let item = *item;
                match needs.pop() {
                    Some(need) if chain.contains(&need) => {
                        let circle = chain.iter().skip_while(|link| **link != need).chain([&need]);
                        return Err(item
                            .place
                            .error(Mistake::Circle { names: circle.map(ToString::to_string).collect() }));
                    }
                    Some(need) => chain.extend(waiting.contains_key(need).then_some(need)),
                    None => {
                        formulas.names.insert(name.into(), formulas.definition(item, basis)?);
                        waiting.remove(name);
                        chain.pop();
                    }
                }
            }
        }
        Ok(formulas)
    }

    /// Any term, a matrix, a kernel, or measured values.
    fn definition(&self, item: &Item, basis: &Basis) -> Result<Term> {
        let term = match (item.form(&["values", "table", "file", "kernel"])?, &item.value) {
            (Some(("values", file)), _) => measured::field(basis, file.array(Role::Measured)?).blame(file)?,
            (Some(("table", file)), _) => measured::in_time(basis, &file.table(Role::InTime)?).blame(file)?,
            (Some(("file", file)), _) => {
                file.table(Role::Matrix(None)).map(|table| matrix(table.columns, &table.values))?
            }
            (Some((_, kernel)), _) => self.kernel(kernel)?,
            (None, Value::List(rows)) if rows.iter().any(|row| matches!(row.value, Value::List(_))) => {
                let (scope, columns, mut entries) = (Scope::new(basis), rows[0].entries().len(), Vec::new());
                for row in rows {
                    if !matches!(&row.value, Value::List(own) if own.len() == columns && columns > 0) {
                        return Err(Mistake::RaggedMatrix).blame(row);
                    }
                    for entry in row.entries() {
                        entries.push(scope.number(&self.term(entry)?).blame(entry)?);
                    }
                }
                matrix(columns, &entries)
            }
            _ => self.term(item)?,
        };
        term.kind().blame(item).map(|_| term)
    }

    /// A formula in `s` and `r`.
    pub fn kernel(&self, item: &Item) -> Result<Term> {
        let term = self.term(item)?;
        if item.names().contains(&"r") && !term.uses(&[Variable::R]) {
            return Err(Mistake::KernelPointDefined).blame(item);
        }
        Ok(term)
    }

    /// A number, a formula, or a list of them as a sequence.
    pub fn term(&self, item: &Item) -> Result<Term> {
        match &item.value {
            Value::Text(text) => parse(text, &self.names).map_err(|error| match &error {
                hilbert_expr::Error::Syntax { span, .. } => {
                    item.place.within(text, span.clone()).error(error)
                }
                _ => item.place.error(error),
            }),
            Value::List(items) => {
                let list =
                    Term::entries(&items.iter().map(|entry| self.term(entry)).collect::<Result<Vec<_>>>()?);
                list.kind().blame(item).map(|_| list)
            }
            _ => item.literal().map(Term::from).ok_or_else(|| {
                item.place.error(Mistake::WrongType {
                    expected: "a number, a formula in quotes, or a list of them",
                })
            }),
        }
    }
}

fn matrix(columns: usize, entries: &[f64]) -> Term {
    Term::matrix(&Operator::from_fn(entries.len() / columns, columns, |i, j| entries[i * columns + j]))
}

/// Refuses what is no name, or that of a built-in variable that is not `spared`.
pub(crate) fn check_name(name: &str, spared: &[Variable]) -> std::result::Result<(), Mistake> {
    if names_in(name) != [name] {
        Err(Mistake::NotAName)
    } else if name == "pi" || Variable::NAMED.iter().any(|own| own.name() == name && !spared.contains(own)) {
        Err(Mistake::BuiltIn { name: name.into() })
    } else {
        Ok(())
    }
}
