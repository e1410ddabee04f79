//! The named parts of a system's state.

use std::ops::Range;
use std::sync::Arc;

use hilbert::{Basis, MAX_MODES, Space};
use serde::{Deserialize, Serialize};

use super::{Form, Term, Variable};
use crate::{Error, Result};

/// One part of a state: a field, a vector or a number.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Component {
    /// What formulas and outputs call it.
    pub name: String,
    /// The basis of its coefficients.
    pub basis: Basis,
    /// Whether it is one number, and not a vector of one element.
    pub is_scalar: bool,
}

/// Components whose coefficients lie end to end in one row.
#[derive(Clone, Debug, PartialEq)]
pub struct Layout(Vec<(Component, Range<usize>)>);

impl Component {
    /// A field, or in the Euclidean basis a vector.
    pub fn new(name: impl Into<String>, basis: &Basis) -> Self {
        Self { name: name.into(), basis: *basis, is_scalar: false }
    }

    /// One number.
    pub fn scalar(name: impl Into<String>) -> Self {
        Self { is_scalar: true, ..Self::new(name, &Basis::euclidean(1).expect("one mode is in range")) }
    }

    /// The sequence that is its part of the row `xk`, `wk` or `zk`.
    pub fn part_of(&self, row: Variable) -> Term {
        Term::new(Form::Part(row, Arc::new(self.clone())), &[])
    }

    fn value_in(&self, row: Variable) -> Term {
        match self.part_of(row) {
            part if self.is_scalar => part.element(1.0),
            part if self.basis.is_euclidean() || row == Variable::Zk => part,
            part => part.field(),
        }
    }

    /// Its state: a field, a sequence or a scalar.
    pub fn state(&self) -> Term {
        self.value_in(Variable::Xk)
    }

    /// Its noise, of the same kind, for the diffusion of any component.
    pub fn noise(&self) -> Term {
        self.value_in(Variable::Wk)
    }

    /// The control of its name and kind.
    pub fn control(&self) -> Term {
        self.value_in(Variable::Control)
    }

    /// Its part of z, for the driver: a sequence or a scalar.
    pub fn z(&self) -> Term {
        self.value_in(Variable::Zk)
    }
}

impl Layout {
    /// These components in this order.
    pub fn new(components: impl IntoIterator<Item = Component>) -> Self {
        let mut end = 0;
        let placed = |component: Component| {
            let rows = end..end + component.basis.modes();
            end = rows.end;
            (component, rows)
        };
        Self(components.into_iter().map(placed).collect())
    }

    /// Refuses two components of one name, and a row past [`MAX_MODES`].
    pub fn check(&self) -> Result<()> {
        let mut names: Vec<_> = self.0.iter().map(|(component, _)| &component.name).collect();
        names.sort();
        match (names.windows(2).find(|pair| pair[0] == pair[1]), self.dimension()) {
            (Some(pair), _) => Err(Error::SameName(pair[0].clone())),
            (None, 1..=MAX_MODES) => Ok(()),
            (None, modes) => Err(hilbert::Error::Modes(modes).into()),
        }
    }

    /// Each component, with its place in the row.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Component, Range<usize>)> + Clone {
        self.0.iter().map(|(component, rows)| (component, rows.clone()))
    }

    /// The length of the row.
    pub fn dimension(&self) -> usize {
        self.0.last().map_or(0, |(_, rows)| rows.end)
    }

    /// The direct sum of the components' spaces.
    pub fn space(&self) -> Space {
        Space::product(&Vec::from_iter(self.0.iter().map(|(component, _)| component.basis)))
    }
}

impl Term {
    /// The row that has the coefficients of one state for each component. Each is read in that
    /// component's basis, as [`Scope::state`](crate::Scope::state) reads it.
    pub fn stack(states: impl IntoIterator<Item = (Component, Self)>) -> Self {
        let (components, states): (Vec<_>, Vec<_>) = states.into_iter().unzip();
        Self::new(Form::Stack(components.into()), &Vec::from_iter(&states))
    }

    /// The components and their states, if it is a [stack](Self::stack).
    pub fn as_stack(&self) -> Option<(&[Component], &[Self])> {
        if let Form::Stack(components) = &self.0.form { Some((components, &self.0.args)) } else { None }
    }

    /// The component whose [state](Component::state) it is.
    pub(crate) fn as_component(&self) -> Option<&Component> {
        match &self.0.form {
            Form::Part(Variable::Xk, component) => Some(component),
            Form::Series([0, 0, 0]) => self.0.args[0].as_component(),
            Form::Element => self.0.args[0].as_component().filter(|component| component.is_scalar),
            _ => None,
        }
    }

    /// Whether it is a function of a component that is one number. Its sum then has one term, where
    /// that of any other scalar has one for each mode.
    pub(crate) fn names_a_number(&self) -> bool {
        match (&self.0.form, &self.0.args[..]) {
            (Form::Element, [row, _]) => {
                matches!(&row.0.form, Form::Part(_, component) if component.is_scalar)
            }
            (Form::Unary(_) | Form::Binary(_), args) => args.iter().any(Self::names_a_number),
            _ => false,
        }
    }
}
