//! `[controls]`.

use dbdp::hilbert::Basis;
use dbdp::{Component, Control, Variable};

use crate::document::{Blame, Item, Section};
use crate::formulas::{Formulas, check_name};
use crate::layout::Layout;
use crate::values::Values;
use crate::{Mistake, Result};

/// Each control's name and kind, with its table, in the order of the file.
pub(crate) struct Controls(Vec<(Component, Section)>);

impl Controls {
    /// A field has this `basis`, and no control may have a name that is `taken`.
    pub fn read(file: &Layout, basis: &Basis, taken: &[&str]) -> Result<Self> {
        let (define, mut controls) = (file.table("define"), Vec::new());
        let is_wave =
            file.get("generator").is_some_and(|generator| generator.one_of(&[("wave", ())]).is_ok());
        for (name, place, table) in file.subtables("controls", &["min", "max", "size", "kind"])? {
            check_name(&name, if is_wave { &[] } else { &[Variable::V] })
                .map_err(|mistake| place.error(mistake))?;
            // Every output of paths has a column of this name.
            if name == "path" {
                return Err(place.error(Mistake::BuiltIn { name }));
            }
            if taken.contains(&name.as_str()) {
                return Err(place.error(Mistake::Taken { name }));
            }
            let is_field = table
                .get("kind")
                .map(|kind| kind.one_of(&[("field", true), ("number", false)]))
                .transpose()?;
            let component = match (is_field == Some(true), table.get("size")) {
                (true, Some(size)) => {
                    return Err(Mistake::UnusedKey { key: "size", needs: "a control that is no field" })
                        .blame(size);
                }
                (true, None) => Component::new(name, basis),
                (false, Some(size)) => {
                    let values = Values {
                        formulas: &Formulas::needed_by(&define, [size])?,
                        basis: *basis,
                        horizon: None,
                    };
                    Component::new(name, &Basis::euclidean(values.count(size)? as usize).blame(size)?)
                }
                (false, None) => Component::scalar(name),
            };
            controls.push((component, table));
        }
        Ok(Self(controls))
    }

    pub fn components(&self) -> impl Iterator<Item = &Component> {
        self.0.iter().map(|(component, _)| component)
    }

    /// The controls with their bounds.
    pub fn bounded(&self, values: &Values) -> Result<Vec<Control>> {
        let control = |(component, table): &(Component, Section)| {
            let values = Values { basis: component.basis, ..*values };
            let bound = |key, none: f64| {
                table
                    .get(key)
                    .filter(|item: &&Item| item.literal() != Some(none))
                    .map(|item| values.term(item))
                    .transpose()
            };
            let control = Control {
                component: component.clone(),
                min: bound("min", f64::NEG_INFINITY)?,
                max: bound("max", f64::INFINITY)?,
            };
            control.check().map_err(|error| table.place.error(dbdp::Error::from(error)))?;
            Ok(control)
        };
        self.0.iter().map(control).collect()
    }
}
