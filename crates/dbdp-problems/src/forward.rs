//! `[space]`, `[dynamics]`, `[jumps]` and `[start]`: the forward equation.

use dbdp::hilbert::{Basis, Covariance, Family, Operator};
use dbdp::hilbert_expr::Variable;
use dbdp::stochastic::{Gaussian, Generator, Spde};

use crate::document::{Item, Value};
use crate::formulas::Formulas;
use crate::layout::Layout;
use crate::values::{Blame, Values};
use crate::{Mistake, Result};

const FAMILIES: [(&str, Family); 5] = [
    ("sine", Family::Sine),
    ("cosine", Family::Cosine),
    ("fourier", Family::Fourier),
    ("legendre", Family::Legendre),
    ("euclidean", Family::Euclidean),
];

pub(crate) fn basis(file: &Layout, formulas: &Formulas) -> Result<Basis> {
    let family = file.required("basis", "\"sine\"")?.one_of(&FAMILIES)?;
    let modes = file.required("modes", "32")?;
    if formulas.term(modes)?.uses(&[Variable::Modes]) {
        return Err(Mistake::ModesFromModes).blame(modes);
    }
    let values = |modes_so_far| {
        Ok(Values { formulas, basis: Basis::new(family, modes_so_far, 1.0).blame(modes)?, horizon: None })
    };
    let values = values(values(1)?.count(modes)? as usize)?;
    if family == Family::Euclidean {
        file.unused(&["length"], "a basis of functions")?;
    }
    let Some(length) = file.get("length") else { return Ok(values.basis) };
    Basis::new(family, values.basis.modes(), values.number(length)?).blame(length)
}

pub(crate) fn spde(file: &Layout, values: &Values) -> Result<Spde> {
    let mut spde = Spde::new(&values.basis).generator(generator(file, values)?);
    if let Some(drift) = file.get("drift") {
        spde.drift = values.term(drift)?;
    }
    if let Some(item) = file.get("diffusion") {
        spde = diffusion(spde, item, values)?;
    }
    spde.noise = file.get("noise").map(|noise| values.covariance(noise)).transpose()?;
    if file.get("rate").or(file.get("size")).is_some() {
        let size = values.term(file.required("size", "\"0.5 * mark\"")?)?;
        spde = spde.jumps(values.number(file.required("rate", "2.0")?)?, |_, _, _| size);
    }
    Ok(spde)
}

fn generator(file: &Layout, values: &Values) -> Result<Generator> {
    let parameter = |key| {
        let item = file.required(key, "1.0")?;
        match values.number(item) {
            Err(_) if values.term(item)?.uses(&[Variable::S]) => Err(Mistake::VariesWithS).blame(item),
            number => number,
        }
    };
    let generator = match file.get("generator") {
        None => Generator::None,
        Some(item @ Item { value: Value::Text(_), .. }) => {
            match item.one_of(&["heat", "wave", "shift", "none"].map(|name| (name, name)))? {
                "heat" => Generator::Heat { diffusivity: parameter("diffusivity")? },
                "wave" => Generator::Wave { speed: parameter("speed")? },
                "shift" => Generator::Shift { speed: parameter("speed")? },
                _ => Generator::None,
            }
        }
        Some(item) => Generator::Matrix(match (item.form(&["diagonal", "file"])?, values.matrix(item)?) {
            (_, Some(matrix)) => Operator::dense(&matrix),
            (Some((_, diagonal)), None) => Operator::diagonal(&values.sequence(diagonal)?),
            (None, None) => {
                return Err(Mistake::WrongType {
                    expected: "a name such as \"heat\", or a matrix as a list of rows",
                })
                .blame(item);
            }
        }),
    };
    if !matches!(generator, Generator::Heat { .. }) {
        file.unused(&["diffusivity"], "generator = \"heat\"")?;
    }
    if !matches!(generator, Generator::Wave { .. } | Generator::Shift { .. }) {
        file.unused(&["speed"], "generator = \"wave\" or \"shift\"")?;
    }
    Ok(generator)
}

fn diffusion(spde: Spde, item: &Item, values: &Values) -> Result<Spde> {
    item.form(&["file"])?;
    if let Some(matrix) = values.matrix(item)? {
        return Ok(spde.diffusion_operator(|_, _, w| w.apply(&Operator::dense(&matrix))));
    }
    let term = values.term(item)?;
    Ok(if term.uses(&[Variable::W, Variable::Wk]) {
        spde.diffusion_operator(|_, _, _| term)
    } else {
        spde.diffusion(|_, _| term)
    })
}

pub(crate) fn start(file: &Layout, values: &Values, spde: &Spde) -> Result<Gaussian> {
    let modes = values.basis.modes();
    let parts = spde.dimension() / modes;
    if parts == 1 {
        file.unused(&["velocity", "velocity_spread"], "generator = \"wave\"")?;
    }
    let state = |key| file.get(key).map_or_else(|| Ok(vec![0.0; modes]), |item| values.state(item));
    let mean = ["state", "velocity"].into_iter().take(parts).map(state).collect::<Result<Vec<_>>>()?.concat();
    let spreads = [file.get("spread"), file.get("velocity_spread")];
    let covariance = match spreads {
        [None, None] => None,
        [Some(spread), _] if parts == 1 => Some(values.covariance(spread)?),
        [Some(item), _] | [_, Some(item)] => {
            let [x, v] = spreads.map(|spread| spread.map(|spread| values.covariance(spread)).transpose());
            Some(independent([x?, v?], modes).blame(item)?)
        }
    };
    Ok(Gaussian { mean, covariance: covariance.filter(|covariance| covariance.trace() > 0.0) })
}

/// The covariance of a state and a velocity that are independent.
fn independent(parts: [Option<Covariance>; 2], modes: usize) -> dbdp::hilbert::Result<Covariance> {
    let mut entries = Vec::new();
    for (part, offset) in parts.iter().zip([0, modes]) {
        if let Some(part) = part {
            entries
                .extend(part.operator()?.entries().into_iter().map(|(i, j, q)| (i + offset, j + offset, q)));
        }
    }
    let both = Operator::sparse(2 * modes, 2 * modes, entries)?;
    both.as_diagonal()
        .map_or_else(|| Covariance::from_matrix(&both.to_matrix()), Covariance::from_eigenvalues)
}
