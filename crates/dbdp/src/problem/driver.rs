//! The driver ψ with its derivatives. Its derivative in z is the control.

use hilbert_expr::{Expr, Function};

/// What ψ reads of u at one state, or its derivatives in those.
#[derive(Clone, Debug)]
pub(crate) struct Unknowns {
    pub y: Expr,
    pub z: Expr,
    pub nonlocal: Expr,
}

#[derive(Clone, Debug)]
pub(crate) struct Driver {
    /// (t, x, y, z, nonlocal) ↦ ψ.
    psi: Function<5>,
    /// The same inputs ↦ the derivatives of ψ in the last three.
    slopes: Function<5, 3>,
    /// The last three inputs.
    unknowns: Unknowns,
    has_choice: bool,
}

impl Driver {
    pub fn new(psi: &Function<5>) -> Self {
        let Function { inputs: [_, _, y, z, nonlocal], outputs: [value] } = psi;
        let outputs = [y, z, nonlocal].map(|input| value.gradient(input));
        Self {
            psi: psi.clone(),
            slopes: Function { inputs: psi.inputs.clone(), outputs },
            unknowns: Unknowns { y: y.clone(), z: z.clone(), nonlocal: nonlocal.clone() },
            has_choice: !value.is_affine_in(z),
        }
    }

    pub fn at(&self, t: &Expr, x: &Expr, Unknowns { y, z, nonlocal }: &Unknowns) -> Expr {
        let [psi] = self.psi.call([t, x, y, z, nonlocal]);
        psi
    }

    /// The derivatives of ψ. That in z is the control a, and that in y the rate of growth c.
    pub fn slopes(&self, t: &Expr, x: &Expr, Unknowns { y, z, nonlocal }: &Unknowns) -> Unknowns {
        let [y, z, nonlocal] = self.slopes.call([t, x, y, z, nonlocal]);
        Unknowns { y, z, nonlocal }
    }

    /// The unknowns where u is 0.
    pub fn zero(&self) -> Unknowns {
        Unknowns { y: 0.0.into(), z: Expr::zeros(self.unknowns.z.width()), nonlocal: 0.0.into() }
    }

    /// Whether ψ reads z, so that there is a control.
    pub fn is_controlled(&self) -> bool {
        self.psi.outputs[0].depends_on(&self.unknowns.z)
    }

    /// Whether the control depends on z, so that there is something to optimise.
    pub fn has_choice(&self) -> bool {
        self.has_choice
    }

    /// Whether the control is 0 where z is. Only then is ψ there the running cost of doing nothing.
    pub fn can_idle(&self) -> bool {
        let ([t, x, ..], zero) = (&self.psi.inputs, self.zero().z);
        self.slopes(t, x, &Unknowns { z: zero, ..self.unknowns.clone() }).z.is_zero()
    }

    pub fn is_affine_in_y(&self) -> bool {
        self.psi.outputs[0].is_affine_in(&self.unknowns.y)
    }

    pub fn is_affine_in_nonlocal(&self) -> bool {
        self.psi.outputs[0].is_affine_in(&self.unknowns.nonlocal)
    }

    pub fn control_reads_y(&self) -> bool {
        self.slopes.outputs[1].depends_on(&self.unknowns.y)
    }

    /// Whether ψ is anything but a multiple of y plus the rest.
    pub fn slopes_read_y(&self) -> bool {
        !self.is_affine_in_y() || self.slopes.outputs.iter().any(|slope| slope.depends_on(&self.unknowns.y))
    }

    /// Whether the slopes of ψ read the non-local term.
    pub fn slopes_read_nonlocal(&self) -> bool {
        self.slopes.outputs.iter().any(|slope| slope.depends_on(&self.unknowns.nonlocal))
    }

    /// Whether ψ is affine in all its unknowns together, which makes the equation linear.
    pub fn is_linear(&self) -> bool {
        let ([t, x, ..], m) = (&self.psi.inputs, self.unknowns.z.width());
        let all = Expr::input(m + 2);
        let unknowns = Unknowns { y: all.select([m]), z: all.select(0..m), nonlocal: all.select([m + 1]) };
        self.at(t, x, &unknowns).is_affine_in(&all)
    }
}
