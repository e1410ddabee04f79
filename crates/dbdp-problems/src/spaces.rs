//! `[space]`, and the space of each component.

use dbdp::hilbert::{self, Axis, Basis, Family};
use dbdp::hilbert_expr::{self, Variable};
use dbdp::{Component, Spde, Term};

use crate::document::{Blame, Item, Value};
use crate::formulas::{Formulas, check_name};
use crate::layout::Layout;
use crate::values::Values;
use crate::{Mistake, Result};

/// Each choice of `basis`. Only a component may take the last, which is one number.
const FAMILIES: [(&str, Option<Family>); 6] = [
    ("sine", Some(Family::Sine)),
    ("cosine", Some(Family::Cosine)),
    ("fourier", Some(Family::Fourier)),
    ("legendre", Some(Family::Legendre)),
    ("euclidean", Some(Family::Euclidean)),
    ("scalar", None),
];

/// The built-in names that mean little in a system, so that a component may take them.
const SPARED: [Variable; 4] = [Variable::X, Variable::Dx, Variable::V, Variable::Y];

pub(crate) struct Spaces {
    /// The basis of formulas that name no component: `[space]`, or else that of the first field.
    pub basis: Basis,
    /// Each component, with the file as it sees it.
    pub components: Vec<(Component, Layout)>,
}

impl Spaces {
    pub fn read(file: &Layout) -> Result<Self> {
        let mut components = Vec::new();
        for own in file.components()? {
            let (name, place) = own.name().expect("a component has a name");
            // Every output of paths has a column of this name.
            let reserved = if name == "path" { Err(Mistake::BuiltIn { name: name.into() }) } else { Ok(()) };
            reserved.and(check_name(name, &SPARED)).map_err(|mistake| place.error(mistake))?;
            let component =
                basis(&own)?.map_or_else(|| Component::scalar(name), |basis| Component::new(name, &basis));
            components.push((component, own));
        }
        let first = components.iter().map(|(component, _)| component.basis).min_by_key(Basis::is_euclidean);
        let basis = match first {
            Some(first) if file.get("basis").and(file.get("modes")).is_none() => first,
            _ => basis(file)?.expect("only a component is a scalar"),
        };
        Ok(Self { basis, components })
    }

    /// The name and the term of each component, and of each velocity.
    pub fn names(&self) -> Result<Vec<(String, Term)>> {
        let mut states = Vec::new();
        for (component, own) in &self.components {
            let is_wave =
                own.get("generator").is_some_and(|generator| generator.one_of(&[("wave", ())]).is_ok());
            states.push(component.clone());
            states.extend(is_wave.then(|| Spde::velocity_of(component)));
            let (_, place) = own.name().expect("a component has a name");
            hilbert_expr::Layout::new(states.clone()).check().map_err(|error| place.error(error))?;
        }
        Ok(states.iter().map(|state| (state.name.clone(), state.state())).collect())
    }
}

/// The basis, unless it is a component that is one number.
fn basis(file: &Layout) -> Result<Option<Basis>> {
    let families = file.required("basis", "\"sine\"")?;
    let is_one_word = file.name().is_some() && matches!(families.value, Value::Text(_));
    let choices = &FAMILIES[..FAMILIES.len() - usize::from(!is_one_word)];
    let chosen =
        families.entries().iter().map(|family| family.one_of(choices)).collect::<Result<Vec<_>>>()?;
    let Some(chosen) = chosen.into_iter().collect::<Option<Vec<_>>>() else {
        return file.unused(&["modes", "length"], "a basis of functions or euclidean").map(|()| None);
    };
    if chosen.contains(&Family::Euclidean) {
        file.unused(&["length"], "a basis of functions")?;
    }
    let (modes, lengths) =
        (file.required("modes", "32")?, file.get("length").filter(|_| chosen != [Family::Euclidean]));
    let axes = modes.entries().len();
    let along = |key, item: &Item, axis: usize| match item.entries().len() {
        1 => Ok(0),
        found if found == axes => Ok(axis),
        found => Err(Mistake::AxisCount { key, found, axes }).blame(item),
    };

    let define = file.table("define");
    let formulas = Formulas::needed_by(&define, lengths.into_iter().chain([modes]))?;
    let axis = |(a, count): (usize, &Item)| {
        if formulas.term(count)?.uses(&[Variable::Modes]) {
            return Err(Mistake::ModesFromModes).blame(count);
        }
        let family = chosen[along("basis", families, a)?];
        let values = |modes| {
            Ok(Values {
                formulas: &formulas,
                basis: Basis::new(family, modes, 1.0).blame(count)?,
                horizon: None,
            })
        };
        let values = values(values(1)?.count(count)? as usize)?;
        let Some(lengths) = lengths else { return Ok(values.basis.axes()[0]) };
        let length = &lengths.entries()[along("length", lengths, a)?];
        Axis::new(family, values.basis.modes(), values.number(length)?).blame(length)
    };
    let axes = modes.entries().iter().enumerate().map(axis).collect::<Result<Vec<_>>>()?;
    Basis::from_axes(&axes).map(Some).map_err(|error| match error {
        hilbert::Error::NoDomain(_) => families.place.error(error),
        _ => modes.place.error_in(Some("modes"), error.into()),
    })
}
