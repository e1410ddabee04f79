//! Values as terms, with the names of `[define]`.

use std::collections::BTreeMap;

use dbdp::hilbert_expr::{self, Term, Variable, names_in, parse};

use crate::document::{Item, Section, Value};
use crate::{Mistake, Result};

/// The most names in `[define]`.
pub const MAX_DEFINITIONS: usize = 1000;

/// Variables that only a kernel or a diffusion can use, so a file may take their names for itself.
const YIELDING: [Variable; 3] = [Variable::R, Variable::W, Variable::Wk];

/// The names that a file's formulas can use, beyond the built-in ones.
pub(crate) struct Formulas {
    names: BTreeMap<String, Term>,
}

impl Formulas {
    /// Reads `[define]`, whose entries may use each other in any order.
    pub fn new(define: &Section) -> Result<Self> {
        if define.entries.len() > MAX_DEFINITIONS {
            return Err(define.place.error(Mistake::TooManyNames { most: MAX_DEFINITIONS }));
        }
        let mut waiting = BTreeMap::new();
        for (name, (place, item)) in &define.entries {
            check_name(name).map_err(|mistake| place.error(mistake))?;
            let mut needs = if let Value::Text(text) = &item.value { names_in(text) } else { Vec::new() };
            needs.retain(|need| define.entries.contains_key(*need));
            waiting.insert(name.as_str(), (item, needs));
        }
        let mut formulas =
            Self { names: YIELDING.map(|variable| (variable.name().into(), variable.into())).into() };
        while let Some((&first, _)) = waiting.first_key_value() {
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
                        formulas.names.insert(name.into(), formulas.term(item)?);
                        waiting.remove(name);
                        chain.pop();
                    }
                }
            }
        }
        Ok(formulas)
    }

    /// A number, a formula, or a list of numbers as a sequence.
    pub fn term(&self, item: &Item) -> Result<Term> {
        match &item.value {
            Value::Text(text) => parse(text, &self.names).map_err(|error| match &error {
                hilbert_expr::Error::Syntax { span, .. } => {
                    item.place.within(text, span.clone()).error(error)
                }
                _ => item.place.error(error),
            }),
            Value::List(items) => Ok(Term::list(&items.iter().map(literal).collect::<Result<Vec<_>>>()?)),
            _ => literal(item).map(Term::from),
        }
    }
}

fn literal(item: &Item) -> Result<f64> {
    item.literal().ok_or_else(|| {
        item.place.error(Mistake::WrongType {
            expected: "a number, a formula in quotes, or a list of plain numbers",
        })
    })
}

fn check_name(name: &str) -> std::result::Result<(), Mistake> {
    if names_in(name) != [name] {
        Err(Mistake::NotAName)
    } else if name == "pi" || Variable::NAMED.iter().any(|variable| variable.name() == name) {
        Err(Mistake::BuiltIn { name: name.into() })
    } else {
        Ok(())
    }
}
