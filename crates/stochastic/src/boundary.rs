//! Boundary values and fluxes, as terms of the drift.

use hilbert::{Family, Operator};
use hilbert_expr::{Kind, Term};

use crate::error::{Error, Result};
use crate::spde::{Generator, Spde};

/// One end of an axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// s1 = 0.
    Left,
    /// The other end of the first axis.
    Right,
    /// s2 = 0.
    Bottom,
    /// The other end of the second axis.
    Top,
    /// s3 = 0.
    Front,
    /// The other end of the third axis.
    Back,
}

impl Side {
    /// Each side with its name.
    pub const NAMED: [(&str, Self); 6] = {
        use Side::*;
        [("left", Left), ("right", Right), ("bottom", Bottom), ("top", Top), ("front", Front), ("back", Back)]
    };
}

impl Spde {
    /// Gives the state this value at a side of a sine axis, or this outward derivative at a side of a cosine or
    /// Legendre axis. On a rectangle or a box it is a field along that side. It adds to the drift, so set that first.
    ///
    /// The state is still the plain truncated series, so on sines it converges slowly next to the side.
    pub fn boundary(self, side: Side, value: impl Into<Term>) -> Result<Self> {
        let (value, along, is_far) = (value.into(), side as usize / 2, side as usize % 2 == 1);
        let refuse = |needs| Err(Error::Boundary { side: Side::NAMED[side as usize].0, needs });
        let strength = match self.generator {
            Generator::Heat { diffusivity } => diffusivity,
            Generator::Wave { speed } => speed * speed,
            _ => return refuse("the heat or the wave generator"),
        };
        let (axis, is_sine) = match self.basis.axes().get(along).map(|axis| (axis, axis.family())) {
            None => return refuse("a space with that axis"),
            Some((_, Family::Fourier | Family::Euclidean)) => {
                return refuse("a sine, cosine or legendre axis");
            }
            Some((axis, family)) => (axis, family == Family::Sine),
        };
        let end = if is_far { axis.length() } else { 0.0 };
        let at_end = axis.sampling(&[end], usize::from(is_sine))?.to_matrix();
        let factors =
            Vec::from_iter(at_end.iter().map(|e| strength * if is_sine && is_far { -e } else { *e }));
        let forcing = if self.basis.axes().len() == 1 {
            Term::list(&factors) * if value.kind() == Ok(Kind::Field) { value.at(end) } else { value }
        } else {
            // The field that has the side's values all along the axis gives them back through any mode of that axis.
            let trace =
                if is_sine { vec![1.0 / axis.project(|_| 1.0)[0]] } else { at_end.as_slice().to_vec() };
            let on_axis = |own: Operator| {
                let others = self.basis.axes().iter().map(|axis| Operator::identity(axis.modes()));
                Operator::tensor(&Vec::from_iter(
                    others.enumerate().map(|(a, other)| if a == along { own.clone() } else { other }),
                ))
            };
            let gather = Operator::sparse(
                1,
                axis.modes(),
                trace.into_iter().enumerate().map(|(k, entry)| (0, k, entry)),
            )?;
            let spread = Operator::sparse(
                axis.modes(),
                1,
                factors.into_iter().enumerate().map(|(k, entry)| (k, 0, entry)),
            )?;
            value.with_coordinate(along, end).coefficients().apply(&on_axis(gather)).apply(&on_axis(spread))
        };
        let forcing = if self.drift.kind() == Ok(Kind::Sequence) { forcing } else { forcing.field() };
        Ok(Self { drift: &self.drift + forcing, ..self })
    }
}
