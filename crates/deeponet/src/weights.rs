//! Weights as safetensors files.
//!
//! Layer i, counted from 1, is the tensors `i.weight` and `i.bias`. All else is JSON under one
//! metadata key, because the order of several keys would change from run to run.

use std::collections::HashMap;
use std::path::Path;

use candle_core::Device;
use candle_core::safetensors::Load;
use safetensors::{Dtype, SafeTensors};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Activation, Damage, Error, Network, Result, files};

const KEY: &str = "deeponet";

#[derive(Serialize, Deserialize)]
struct Header {
    activation: Activation,
    /// What the network's owner needs beside it.
    context: serde_json::Value,
    sha256: String,
}

impl Network {
    /// The contents of a safetensors file. Equal networks give equal bytes.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        encode(self, &())
    }

    /// Reads what [`to_bytes`](Self::to_bytes) wrote, onto the CPU, and verifies its checksum.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Ok(decode::<serde::de::IgnoredAny>(bytes)?.0)
    }

    /// Writes a safetensors file. An interrupted call leaves the old file whole.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        write(path.as_ref(), &self.to_bytes()?)
    }

    /// Reads what [`save`](Self::save) wrote, onto the CPU.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_bytes(&read(path.as_ref())?)
    }
}

fn names(layer: usize) -> [String; 2] {
    ["weight", "bias"].map(|part| format!("{}.{part}", layer + 1))
}

fn checksum(network: &Network, context: &serde_json::Value) -> Result<String> {
    let description = serde_json::json!([network.activation(), network.sizes(), context]).to_string();
    let weights = network.parameters()?.into_iter().flat_map(f32::to_le_bytes);
    Ok(files::sha256(&description.bytes().chain(weights).collect::<Vec<_>>()))
}

pub(crate) fn encode(network: &Network, context: &impl Serialize) -> Result<Vec<u8>> {
    let context = serde_json::to_value(context).map_err(Damage::from)?;
    let header = Header { activation: network.activation(), sha256: checksum(network, &context)?, context };
    let metadata = HashMap::from([(KEY.to_owned(), serde_json::to_string(&header).map_err(Damage::from)?)]);
    let tensors =
        network.tensors().iter().enumerate().flat_map(|(i, (w, b))| names(i).into_iter().zip([w, b]));
    Ok(safetensors::serialize(tensors, Some(metadata)).map_err(Damage::from)?)
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<(Network, T)> {
    let (_, metadata) = SafeTensors::read_metadata(bytes).map_err(Damage::from)?;
    let header = metadata.metadata().as_ref().and_then(|metadata| metadata.get(KEY));
    let header = header.ok_or(Damage::NoHeader)?;
    let header: Header = serde_json::from_str(header).map_err(Damage::from)?;
    let file = SafeTensors::deserialize(bytes).map_err(Damage::from)?;
    let no_network = |error| Damage::Layers(Box::new(error));
    let tensor = |name: String| match file.tensor(&name).map_err(Damage::from)? {
        view if view.dtype() == Dtype::F32 => {
            view.load(&Device::Cpu).map_err(|error| no_network(error.into()))
        }
        view => Err(Damage::Type { tensor: name, found: view.dtype() }),
    };
    let tensors = (0..file.len() / 2).map(names).map(|[w, b]| Ok((tensor(w)?, tensor(b)?)));
    let tensors = tensors.collect::<Result<Vec<_>>>()?;
    let network = Network::from_tensors(&tensors, header.activation).map_err(no_network)?;
    if checksum(&network, &header.context)? != header.sha256 {
        return Err(Damage::Checksum.into());
    }
    let context = serde_json::from_value(header.context);
    Ok((network, context.map_err(|_| Damage::OtherModel)?))
}

pub(crate) fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).map_err(|source| Error::Io { path: path.into(), source })
}

pub(crate) fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    files::replace(path, bytes).map_err(|source| Error::Io { path: path.into(), source })
}
