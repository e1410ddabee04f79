//! `[dynamics]`, `[components]`, `[jumps]` and `[start]`: the forward equation.

use dbdp::hilbert::{Covariance, Operator};
use dbdp::hilbert_expr::{Component, Term, Variable};
use dbdp::stochastic::{Control, Gaussian, Generator, Side, Spde};

use crate::document::{Blame, Item, Value};
use crate::layout::Layout;
use crate::spaces::Spaces;
use crate::values::Values;
use crate::{Mistake, Result};

/// The equation, and its law at time 0.
pub(crate) fn read(
    file: &Layout,
    spaces: &Spaces,
    controls: Vec<Control>,
    values: &Values,
) -> Result<(Spde, Gaussian)> {
    let (mut starts, mut equations) = (Vec::new(), Vec::new());
    for (component, own) in &spaces.components {
        let values = Values { basis: component.basis, ..*values };
        let spde = spde(own, &values)?;
        spde.operator().map_err(|error| own.locate(error.into()))?;
        starts.extend(start(own, &values, &spde)?);
        equations.push((component.clone(), spde));
    }
    let mut spde = if equations.is_empty() {
        let spde = spde(file, values)?;
        starts = start(file, values, &spde)?;
        spde
    } else {
        Spde { basis: values.basis, ..Spde::coupled(equations).map_err(|error| file.locate(error.into()))? }
    };
    let (means, spreads): (Vec<_>, Vec<_>) = starts.into_iter().unzip();
    let covariance = Some(Covariance::direct_sum(&spreads)).filter(|covariance| covariance.trace() > 0.0);
    let start = Gaussian { mean: means.concat(), covariance };
    spde.controls = controls;
    if file.get("rate").or(file.get("size")).is_some() {
        let (size, item) = (
            jump_size(file.required("size", "\"0.5 * mark\"")?, &spde, values)?,
            file.required("rate", "2.0")?,
        );
        spde = match values.term(item)? {
            rate if rate.uses(&[Variable::Time]) || rate.uses(Variable::STATE) => {
                let horizon = values.horizon.filter(|&horizon| horizon > 0.0).unwrap_or(1.0);
                let varying = spde.jumps(0.0, |_, _, _| size).jump_rate(&start, horizon, |_, _| rate);
                varying.map_err(|error| file.locate(error.into()))?
            }
            _ => spde.jumps(values.number(item)?, |_, _, _| size),
        };
    }
    Ok((spde, start))
}

/// In a system, a table gives the size for each component that jumps, and a list the whole row.
fn jump_size(item: &Item, spde: &Spde, values: &Values) -> Result<Term> {
    match &item.value {
        Value::Table(sizes) if !spde.components.is_empty() => {
            sizes
                .allow(&Vec::from_iter(spde.components.iter().map(|(own, _)| own.name.as_str())), |_| None)?;
            let size = |(own, _): &(Component, _)| {
                let values = Values { basis: own.basis, ..*values };
                Ok((own.clone(), sizes.get(&own.name).map_or(Ok(0.0.into()), |size| values.term(size))?))
            };
            Ok(Term::stack(spde.components.iter().map(size).collect::<Result<Vec<_>>>()?))
        }
        Value::List(_) if !spde.components.is_empty() => values.formulas.term(item),
        _ => values.term(item),
    }
}

fn spde(file: &Layout, values: &Values) -> Result<Spde> {
    let mut spde = Spde::new(&values.basis).generator(generator(file, values)?);
    if let Some(drift) = file.get("drift") {
        spde.drift = values.term(drift)?;
    }
    if let Some(item) = file.get("diffusion") {
        spde = diffusion(spde, item, values)?;
    }
    for (side, item) in Side::NAMED.iter().filter_map(|&(key, side)| Some((side, file.get(key)?))) {
        spde = spde.boundary(side, values.formulas.term(item)?).map_err(dbdp::Error::from).blame(item)?;
    }
    spde.noise = file.get("noise").map(|noise| values.covariance(noise)).transpose()?;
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

/// The mean and the spread of the state, and then those of a wave's velocity.
fn start(file: &Layout, values: &Values, spde: &Spde) -> Result<Vec<(Vec<f64>, Covariance)>> {
    let (keys, parts) = ([["state", "spread"], ["velocity", "velocity_spread"]], spde.layout().iter().len());
    file.unused(keys[parts..].as_flattened(), "generator = \"wave\"")?;
    let zeros = || vec![0.0; values.basis.modes()];
    let part = |[mean, spread]: &[&str; 2]| {
        let none = || Ok(Covariance::from_eigenvalues(zeros()).expect("0 is a variance"));
        Ok((
            file.get(mean).map_or_else(|| Ok(zeros()), |item| values.state(item))?,
            file.get(spread).map_or_else(none, |item| values.covariance(item))?,
        ))
    };
    keys[..parts].iter().map(part).collect()
}
