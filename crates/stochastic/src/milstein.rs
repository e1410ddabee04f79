//! The increment ∫ B dβ over a step, with the terms that noise that depends on the state needs for
//! weak order 2. Its mean is exactly 0, and it is bounded by the values of B, however steep B is.

use std::f64::consts::SQRT_2;

use hilbert::Operator;
use hilbert_expr::{Expr, Function, Unary};

/// Up to this many modes of noise each get a probe of their own, which gives weak order 2.
const EXACT_MODES: usize = 8;

/// More modes share this many probes of a nonlinear B, each of which evaluates B three times.
const SHARED_PROBES: usize = 4;

/// How B depends on the state, and so how its change over a step is found.
#[derive(Clone, Debug)]
pub(crate) enum Milstein {
    /// It does not.
    Additive,
    /// Each coordinate has its own noise and reads only itself, so one probe serves them all.
    Pointwise,
    /// Its derivative (t, ξ, direction) ↦ B′[direction] ξ is the same at every state.
    Affine(Function<3>),
    /// By differences along one probe for each of these groups of noise modes, given as masks.
    Probed(Vec<Expr>),
}

/// A direction in the noise, and the coordinate of ξ along it.
struct Probe {
    direction: Expr,
    coordinate: Expr,
}

/// B at one time and state, over a step.
pub(crate) struct Increment<'a> {
    pub diffusion: &'a Function<3>,
    pub t: &'a Expr,
    pub x: &'a Expr,
    pub h: f64,
    /// What shrinks a move of the state to the spread that stiff modes reach.
    pub filter: Option<&'a Operator>,
}

impl Milstein {
    /// That of a diffusion whose noise modes have these variances.
    pub fn new(diffusion: &Function<3>, variances: &[f64]) -> Self {
        let ([t, x, xi], [noise], m) = (&diffusion.inputs, &diffusion.outputs, variances.len());
        if !noise.depends_on(x) {
            return Self::Additive;
        }
        if noise.is_pointwise_in(x) && noise.is_pointwise_in(xi) && m == x.width() {
            return Self::Pointwise;
        }
        if noise.is_affine_in(x) {
            let direction = Expr::input(x.width());
            let outputs = [noise.push_forward(x, &direction)];
            return Self::Affine(Function { inputs: [t.clone(), xi.clone(), direction], outputs });
        }
        // Each mode joins the group with the least variance, so that a strong mode stays alone.
        let mut groups = vec![(0.0f64, vec![0.0; m]); if m <= EXACT_MODES { m } else { SHARED_PROBES }];
        for (k, variance) in variances.iter().enumerate() {
            if let Some((total, mask)) = groups.iter_mut().min_by(|a, b| a.0.total_cmp(&b.0)) {
                (*total, mask[k]) = (*total + variance + f64::MIN_POSITIVE, 1.0);
            }
        }
        Self::Probed(groups.iter().map(|(_, mask)| Expr::constant(mask)).collect())
    }

    /// The random signs that it needs, each from one standard normal number.
    pub fn signs(&self) -> usize {
        match self {
            Self::Additive | Self::Pointwise => 0,
            Self::Affine(derivative) => derivative.inputs[1].width(),
            Self::Probed(masks) => masks.len(),
        }
    }

    /// The increment, from `normals` that begin with ξ = Δβ / √h and the numbers for the signs.
    pub fn increment(&self, at: &Increment, normals: &Expr) -> Expr {
        let m = at.diffusion.inputs[2].width();
        let (xi, signs) = (normals.select(0..m), || 2.0 * normals.select(m..m + self.signs()).step() - 1.0);
        match self {
            Self::Additive => at.plain(&xi),
            Self::Pointwise => at.by_differences(&xi, &[(Expr::from(1.0).repeat(m), xi.square() - 1.0)]),
            Self::Affine(derivative) => at.by_derivative(derivative, &xi, &signs()),
            Self::Probed(masks) => at.by_differences(&xi, &iterated_integrals(masks, &xi, &signs())),
        }
    }
}

impl Probe {
    /// The direction of ξ within a group, with the mean length of ξ there.
    fn new(mask: &Expr, xi: &Expr) -> Self {
        let size = mask.sum();
        if size.as_constant() == Some(&[1.0]) {
            return Self { direction: mask.clone(), coordinate: mask.dot(xi) };
        }
        let part = mask * xi;
        let coordinate = (part.dot(&part) / size).sqrt();
        Self { direction: part * coordinate.unary(Unary::Inverse), coordinate }
    }
}

/// Each probe's direction, and 2/h times the iterated integrals of the noise along it and then along
/// each mode. Random signs stand in for the Lévy areas. Given the directions, the means are 0.
fn iterated_integrals(masks: &[Expr], xi: &Expr, signs: &Expr) -> Vec<(Expr, Expr)> {
    let probes: Vec<_> =
        masks.iter().enumerate().map(|(k, mask)| (Probe::new(mask, xi), signs.select([k]))).collect();
    let signed = probes.iter().fold(Expr::from(0.0), |sum, (probe, sign)| sum + sign * &probe.direction);
    let integrals = probes.into_iter().map(|(Probe { direction, coordinate }, sign)| {
        let integrals = (&coordinate - sign / SQRT_2) * xi + coordinate / SQRT_2 * &signed - &direction;
        (direction, integrals)
    });
    integrals.collect()
}

impl Increment<'_> {
    fn b(&self, x: &Expr, xi: &Expr) -> Expr {
        self.diffusion.call([self.t, x, xi])[0].clone()
    }

    /// √h Bξ.
    pub fn plain(&self, xi: &Expr) -> Expr {
        self.h.sqrt() * self.b(self.x, xi)
    }

    /// The direction in which this noise moves the state.
    fn moved_by(&self, xi: &Expr) -> Expr {
        let direction = self.b(self.x, xi);
        self.filter.map_or_else(|| direction.clone(), |filter| direction.apply(filter))
    }

    /// Reads B on both sides of the state along each probe, at the spread that the noise has midway.
    /// The mean of the two gives the term in B″, and their difference the term in B′.
    fn by_differences(&self, xi: &Expr, probes: &[(Expr, Expr)]) -> Expr {
        let count = probes.len() as f64;
        let (reach, shared) = ((count * self.h / 2.0).sqrt(), self.h.sqrt() / (2.0 * count) * xi);
        probes.iter().fold(0.0.into(), |sum: Expr, (direction, integrals)| {
            let (spread, second) = (reach * self.moved_by(direction), self.h / (4.0 * reach) * integrals);
            sum + self.b(&(self.x + &spread), &(&shared + &second))
                + self.b(&(self.x - spread), &(&shared - second))
        })
    }

    /// The same for an affine B, whose differences are its derivative. Modes with random signs
    /// give Itô's correction: exactly for up to [`EXACT_MODES`], and beyond that without bias, all at once.
    fn by_derivative(&self, derivative: &Function<3>, xi: &Expr, signs: &Expr) -> Expr {
        let iterated = |a: &Expr, b: &Expr| derivative.call([self.t, b, &self.moved_by(a)])[0].clone();
        // The second terms stand in for the Lévy areas.
        let of_noise = iterated(xi, &(xi + signs / SQRT_2));
        let of_signs = match xi.width() {
            m @ ..=EXACT_MODES => (0..m)
                .map(|k| Expr::from(1.0).embed(k, m))
                .fold(iterated(signs, &(xi / SQRT_2)), |sum, mode| sum + iterated(&mode, &mode)),
            _ => iterated(signs, &(signs + xi / SQRT_2)),
        };
        self.plain(xi) + self.h / 2.0 * (of_noise - of_signs)
    }
}
