//! Terms are saved as flat lists of operations, so that shared parts stay shared.

use rustc_hash::FxHashMap;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Form, Term};

impl Serialize for Term {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.is_opaque() {
            return Err(serde::ser::Error::custom(
                "a term that calls a `BlockMap` cannot be saved; write it with the operations of `Term`",
            ));
        }
        let parts = self.parts();
        let index: FxHashMap<_, _> = parts.iter().enumerate().map(|(i, part)| (part.id(), i)).collect();
        serializer.collect_seq(
            parts.iter().map(|part| {
                (&part.0.form, part.0.args.iter().map(|arg| index[&arg.id()]).collect::<Vec<_>>())
            }),
        )
    }
}

impl<'de> Deserialize<'de> for Term {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut parts: Vec<Self> = Vec::new();
        for (form, args) in Vec::<(Form, Vec<usize>)>::deserialize(deserializer)? {
            let args: Option<Vec<_>> = args.iter().map(|&arg| parts.get(arg)).collect();
            let part =
                Self::new(form, &args.ok_or_else(|| D::Error::custom("an operation uses a later one"))?);
            part.kind().map_err(D::Error::custom)?;
            parts.push(part);
        }
        parts.pop().ok_or_else(|| D::Error::custom("a term is empty"))
    }
}
