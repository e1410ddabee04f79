//! A JSON tree as safetensors. Each list of floats is a tensor that is named by its path in the
//! tree, and the rest is metadata.

use std::collections::HashMap;
use std::error::Error;

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde_json::Value;

/// The one key of the metadata. The order of several would change from run to run.
const KEY: &str = "structure";

/// What stands in the tree where a tensor was.
const MARK: &str = "@tensor";

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// Calls `visit` on each value from the top down, with its path, until it says that it is done there.
fn walk(
    tree: &mut Value,
    path: &str,
    visit: &mut impl FnMut(&str, &mut Value) -> Result<bool>,
) -> Result<()> {
    if visit(path.trim_start_matches('.'), tree)? {
        return Ok(());
    }
    let mut descend = |name: &dyn std::fmt::Display, part: &mut Value| {
        if part.is_number() { Ok(()) } else { walk(part, &format!("{path}.{name}"), visit) }
    };
    match tree {
        Value::Array(items) => items.iter_mut().enumerate().try_for_each(|(i, item)| descend(&i, item)),
        Value::Object(fields) => fields.iter_mut().try_for_each(|(key, item)| descend(key, item)),
        _ => Ok(()),
    }
}

pub(super) fn encode(mut tree: Value) -> Result<Vec<u8>> {
    let mut lists: Vec<(String, Vec<u8>)> = Vec::new();
    walk(&mut tree, "", &mut |path, value| {
        let Some(list) = value.as_array().filter(|list| !list.is_empty() && list.iter().all(Value::is_f64))
        else {
            return Ok(false);
        };
        lists.push((path.into(), list.iter().filter_map(Value::as_f64).flat_map(f64::to_le_bytes).collect()));
        *value = MARK.into();
        Ok(true)
    })?;
    let views = lists
        .iter()
        .map(|(path, bytes)| Ok((path, TensorView::new(Dtype::F64, vec![bytes.len() / 8], bytes)?)));
    let metadata = HashMap::from([(KEY.to_owned(), tree.to_string())]);
    Ok(safetensors::serialize(views.collect::<Result<Vec<_>>>()?, Some(metadata))?)
}

pub(super) fn decode(bytes: &[u8]) -> Result<Value> {
    let ((_, header), file) = (SafeTensors::read_metadata(bytes)?, SafeTensors::deserialize(bytes)?);
    let structure = header.metadata().as_ref().and_then(|metadata| metadata.get(KEY));
    let mut tree = serde_json::from_str(structure.ok_or("it does not say what its tensors are")?)?;
    walk(&mut tree, "", &mut |path, value| {
        if value != MARK {
            return Ok(false);
        }
        *value =
            file.tensor(path)?.data().as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes)).collect();
        Ok(true)
    })?;
    Ok(tree)
}
