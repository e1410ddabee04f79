//! `[solver]`, whose keys are the fields of [`Dbdp`].

use dbdp::{Architecture, Dbdp};
use serde::Deserialize;
use serde_json::{Value as Json, json};

use crate::document::{Blame, Section, Value};
use crate::values::Values;
use crate::{Mistake, Result};

/// The most threads that can be asked for.
pub const MAX_THREADS: u16 = 1024;

/// These settings with the keys of `solver` laid over them, and the number of threads if it is given.
pub(crate) fn read(mut settings: Dbdp, solver: &Section, values: &Values) -> Result<(Dbdp, Option<u16>)> {
    // A field that is not set may be left out, and then has no key to be known by.
    let (mut fields, all) = (json!(settings), json!(Dbdp::default().network(Architecture::default())));
    let keys = all.as_object().into_iter().flat_map(|fields| fields.keys().map(String::as_str));
    solver.allow(&keys.chain(["threads"]).collect::<Vec<_>>(), |_| None)?;
    for (key, (_, item)) in solver.entries.iter().filter(|(key, _)| *key != "threads") {
        fields[key] = match (&all[key], &item.value) {
            (Json::String(_), Value::Text(word)) => json!(word),
            _ => values.count(item).map(Json::from).or_else(|_| values.number(item).map(Json::from))?,
        };
        settings = Dbdp::deserialize(&fields).blame(item)?;
        settings.check().blame(item)?;
    }
    let threads = solver.get("threads").map(|item| match values.count(item)? {
        count if (1..=MAX_THREADS.into()).contains(&count) => Ok(count as u16),
        count => Err(Mistake::OutOfRange { count, most: MAX_THREADS.into() }).blame(item),
    });
    Ok((settings, threads.transpose()?))
}
