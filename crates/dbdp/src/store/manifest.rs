//! The manifest: all of a solution but its networks, as JSON with a checksum.

use std::path::Path;

use deeponet::files::sha256;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::error::{damaged, unsavable};
use super::{Error, FORMAT, PROGRAM, Result, format_1, read, tensors};
use crate::{Solution, Term};

pub(super) const MANIFEST: &str = "manifest.json";

/// The text that a problem was read from. The solution does not depend on it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Origin {
    /// The name of the file.
    pub name: String,
    /// Its lines.
    pub lines: Vec<String>,
    /// The changes that were laid over it.
    pub overrides: Vec<String>,
    /// The known u that it states, for [`diagnostics`](crate::diagnostics).
    pub exact: Option<Term>,
}

/// What a solution's folder holds.
#[derive(Clone, Debug)]
pub struct Saved {
    /// The solution.
    pub solution: Solution,
    /// The text of its problem, unless that was stated in Rust.
    pub origin: Option<Origin>,
}

/// The files of a solution.
pub(super) struct Files {
    pub manifest: String,
    pub weights_name: String,
    pub weights: Vec<u8>,
}

/// New weights get a new name, so that replacing the manifest replaces the whole solution at once.
fn weights_name(checksum: &str) -> String {
    format!("weights-{checksum:.12}.safetensors")
}

pub(super) fn is_weights_name(name: &str) -> bool {
    let checksum = name.trim_start_matches("weights-").trim_end_matches(".safetensors");
    checksum.len() == 12
        && checksum.bytes().all(|digit| digit.is_ascii_hexdigit())
        && name == weights_name(checksum)
}

/// The checksum of all the other fields, whatever their order and spacing in the file.
fn checksum(manifest: &Value) -> String {
    let mut rest = manifest.clone();
    rest["sha256"] = Value::Null;
    rest.sort_all_objects();
    sha256(rest.to_string().as_bytes())
}

impl Files {
    pub fn of(solution: &Solution, origin: Option<&Origin>) -> Result<Self> {
        let mut record = serde_json::to_value(&solution.record).map_err(unsavable)?;
        (record["format"], record["program"], record["origin"]) =
            (json!(FORMAT), json!(PROGRAM), json!(origin));
        Self::sealed(record)
    }

    pub fn sealed(mut record: Value) -> Result<Self> {
        let networks = record.as_object_mut().and_then(|record| record.remove("networks"));
        let weights = tensors::encode(networks.unwrap_or_default()).map_err(unsavable)?;
        let weights_sum = sha256(&weights);
        let weights_name = weights_name(&weights_sum);
        record["weights"] = json!({"file": weights_name, "sha256": weights_sum});
        record["sha256"] = checksum(&record).into();
        // The problem's lists of operations would fill pages at one number to a line.
        let field = |(key, value): (&String, &Value)| match key.as_str() {
            "problem" => format!("  {key:?}: {value}"),
            _ => format!("  {key:?}: {value:#}").replace('\n', "\n  "),
        };
        let fields: Vec<_> = record.as_object().into_iter().flatten().map(field).collect();
        Ok(Self { manifest: format!("{{\n{}\n}}\n", fields.join(",\n")), weights_name, weights })
    }
}

impl Saved {
    /// Reads a folder, and refuses one that is damaged or was written by a later release.
    pub fn read(folder: &Path) -> Result<Self> {
        Self::from_files(folder, read)
    }

    /// The files of a solution as one string of bytes: the manifest, a zero, and the weights.
    pub fn to_bytes(solution: &Solution, origin: Option<&Origin>) -> Result<Vec<u8>> {
        let Files { manifest, weights, .. } = Files::of(solution, origin)?;
        Ok([manifest.as_bytes(), &[0], &weights].concat())
    }

    /// Reads what [`to_bytes`](Self::to_bytes) wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let file =
            |path: &Path| bytes.splitn(2, |&byte| byte == 0).nth(usize::from(!path.ends_with(MANIFEST)));
        Self::from_files(Path::new(""), |path| Ok(file(path).unwrap_or_default().into()))
    }

    fn from_files(folder: &Path, read: impl Fn(&Path) -> Result<Vec<u8>>) -> Result<Self> {
        let path = folder.join(MANIFEST);
        let mut record: Value = serde_json::from_slice(&read(&path)?).map_err(|why| damaged(&path, why))?;
        match record["format"].as_u64() {
            Some(format) if format > FORMAT => return Err(Error::Newer { path, format }),
            Some(_) if record["sha256"] == checksum(&record) => {}
            _ => return Err(damaged(&path, "its checksum does not match")),
        }
        let weights_sum = record["weights"]["sha256"].as_str().unwrap_or_default();
        let weights_path = folder.join(weights_name(weights_sum));
        let weights = read(&weights_path)?;
        if sha256(&weights) != weights_sum {
            return Err(damaged(&weights_path, "its checksum does not match"));
        }
        record["networks"] = tensors::decode(&weights).map_err(|why| damaged(&weights_path, why))?;
        if record["format"] == 1 {
            format_1::migrate(&mut record).map_err(|why| damaged(&path, why))?;
        }
        let origin = Deserialize::deserialize(&record["origin"]).map_err(|why| damaged(&path, why))?;
        let record = Deserialize::deserialize(record).map_err(|why| damaged(&path, why))?;
        Ok(Self { solution: Solution::from_record(record).map_err(|why| damaged(&path, why))?, origin })
    }
}
