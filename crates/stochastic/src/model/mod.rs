//! An SPDE as graphs on coefficients: its Galerkin projection.

mod geometric;
mod steering;

use std::sync::Arc;

use hilbert::Operator;
use hilbert_expr::{Expr, Function, Kind, Scope, Term, Variable};

use self::geometric::Geometric;
pub use self::steering::Steering;
use crate::compensator::{Lattice, mean_size};
use crate::error::{Error, Result, check_range};
use crate::jumps::{Arrivals, Jump};
use crate::milstein::Milstein;
use crate::semigroup::Semigroup;
use crate::spde::Spde;
use crate::split::Split;
use crate::taming::Taming;
use crate::transport::Transport;

/// The most modes that the linear terms of a drift may couple, and still be worth a dense semigroup.
const DENSE_MODES: usize = 128;

/// The same for a drift that differentiates, which grows stiffer with every mode.
const DENSE_MODES_WITH_DX: usize = 512;

/// The checked, projected form of an [`Spde`], from which steps are built.
#[derive(Clone, Debug)]
pub struct Model {
    /// A.
    pub generator: Operator,
    /// The semigroup of A.
    pub semigroup: Semigroup,
    /// (t, x) ↦ F(t, x), less the rate of the jumps times [`jump_mean`](Self::jump_mean).
    pub drift: Function<2>,
    /// (t, x, ξ) ↦ B(t, x) Σ √λ_k ξ_k f_k.
    pub diffusion: Function<3>,
    /// The rate of jumps, and (t, x, mark) ↦ their size.
    pub jumps: Option<(f64, Function<3>)>,
    /// (t, x) ↦ their rate, if it varies. That in `jumps` is then its bound.
    pub intensity: Option<Function<2>>,
    /// (t, x) ↦ the mean size of a jump, as the drift has it. It is exact for a sum of products
    /// g(mark) × f(t, x). Other parts of the size are summed over evenly spaced marks.
    pub jump_mean: Option<Function<2>>,
    /// What the controls change, if there are any. In the other fields they are idle.
    pub steering: Option<Steering>,
    /// The semigroup of A and the drift's linear terms, where those are stiff or alone. The default
    /// step is exact for it.
    pub(crate) linear: Semigroup,
    /// (t, x) ↦ the drift without those terms.
    pub(crate) rest: Function<2>,
    /// (t, x, shift) ↦ the drift with its evenly spaced marks moved, if it has any.
    pub(crate) shifted_drift: Option<Function<3>>,
    pub(crate) taming: Taming,
    pub(crate) milstein: Milstein,
    pub(crate) transport: Transport,
    pub(crate) geometric: Option<Arc<Geometric>>,
}

impl Spde {
    /// Checks the equation, and projects it. `horizon` is the value of `T` in its terms.
    pub fn model(&self, horizon: f64) -> Result<Model> {
        self.model_on(horizon, 1)
    }

    /// The same, with `fineness` times the points in each rule that is not exact. See [`Scope::finer`].
    pub fn model_on(&self, horizon: f64, fineness: usize) -> Result<Model> {
        Model::new(self, horizon, fineness, None)
    }
}

impl Model {
    /// [`Spde::model_on`] for the equation that this model came from. The two share their semigroups.
    pub fn refined(&self, spde: &Spde, horizon: f64, fineness: usize) -> Result<Self> {
        Self::new(spde, horizon, fineness, Some(self))
    }

    fn new(spde: &Spde, horizon: f64, fineness: usize, coarser: Option<&Self>) -> Result<Self> {
        check_range("the horizon", horizon, horizon > 0.0, "positive and finite")?;
        spde.layout().check().map_err(|source| Error::Term { part: "components", source })?;
        let (n, generator) = (spde.dimension(), spde.operator()?);
        let (t, x) = (Expr::input(1), Expr::input(n));
        let scope = || spde.scope(horizon, &t, &x).finer(fineness);
        let forcing = |part, scope: Scope, term: &Term| {
            spde.forcing(&scope, term).map_err(|source| Error::Term { part, source })
        };
        let with_input =
            |input, output| Function { inputs: [t.clone(), x.clone(), input], outputs: [output] };

        let q = spde.noise_covariance()?;
        let xi = Expr::input(
            q.eigenvalues().iter().rposition(|&variance| variance > 0.0).map_or(1, |last| last + 1),
        );
        let w = xi.embed(0, q.dimension()).apply(&q.root());
        let (idle, control) = (spde.idle()?, Expr::input(spde.control_layout().dimension().max(1)));
        let terms = |control: &Expr| {
            let scope = || spde.with_controls(scope(), control);
            let noise =
                forcing("diffusion", spde.with_noise_row(scope(), Variable::Wk, &w), &spde.diffusion)?;
            Ok::<_, Error>((forcing("drift", scope(), &spde.drift)?, noise))
        };
        let (force, noise) = terms(&Expr::constant(&idle))?;
        let diffusion = with_input(xi.clone(), noise);
        check_linear(&diffusion)?;
        let mut steering = None;
        if !idle.is_empty() {
            spde.control_layout().check().map_err(|source| Error::Term { part: "controls", source })?;
            let (force, noise) = terms(&control)?;
            check_linear(&with_input(xi.clone(), noise.clone()))?;
            let noise = Function { inputs: [t.clone(), x.clone(), xi, control.clone()], outputs: [noise] };
            steering = Some(Steering::new(idle, with_input(control, force), noise, q.eigenvalues()));
        }

        let mut drift = Function { inputs: [t.clone(), x.clone()], outputs: [force] };
        let (mut jumps, mut intensity, mut jump_mean, mut shifted_drift) = (None, None, None, None);
        if let Some(stated) = &spde.jumps {
            check_range("the rate of jumps", stated.rate, stated.rate >= 0.0, "at least 0")?;
            let mark = Expr::input(1);
            let size = forcing("size", scope().with(Variable::Mark, &mark), &stated.size)?;
            let size = with_input(mark, size);
            let mean = mean_size(&size, Lattice::new(stated.size.is_rough(&[Variable::Mark]), fineness))?;
            let rate = stated
                .intensity
                .as_ref()
                .map(|term| scope().scalar(term).map(|rate| rate.max(0.0)))
                .transpose();
            let rate = rate.map_err(|source| Error::Term { part: "rate", source })?;
            intensity = rate.clone().map(|rate| Function { inputs: drift.inputs.clone(), outputs: [rate] });
            let compensated =
                |mean: &Expr| &drift.outputs[0] - rate.clone().unwrap_or(stated.rate.into()) * mean;
            let (shift, unshifted) = (&mean.inputs[2], mean.call([&t, &x, &0.0.into()]));
            shifted_drift = (mean.outputs[0].depends_on(shift))
                .then(|| with_input(shift.clone(), compensated(&mean.outputs[0])));
            drift.outputs = [compensated(&unshifted[0])];
            jump_mean = Some(Function { inputs: drift.inputs.clone(), outputs: unshifted });
            jumps = Some((stated.rate, size));
        }

        let semigroup_of = |operator: &Operator| {
            let mut known = coarser.into_iter().flat_map(|model| [&model.semigroup, &model.linear]);
            known.find(|known| known.is_of(operator)).cloned().map_or_else(|| Semigroup::new(operator), Ok)
        };
        let semigroup = semigroup_of(&generator)?;
        let differentiates = spde.drift.differentiates();
        let most = if differentiates { DENSE_MODES_WITH_DX } else { DENSE_MODES };
        let split =
            if shifted_drift.is_some() { None } else { Split::of(&drift, &generator, horizon, most)? };
        let (linear, rest) = match split {
            Some(Split { linear, rest }) => {
                (semigroup_of(&Operator::sparse(n, n, [generator.entries(), linear].concat())?)?, rest)
            }
            None => (semigroup.clone(), drift.clone()),
        };
        let taming = match spde.drift.kind() {
            _ if linear.is_diagonal() && rest.outputs[0].is_pointwise_in(&x) => Taming::Coordinatewise,
            Ok(Kind::Field) if n == spde.basis.modes() && !differentiates => Taming::Field,
            _ => Taming::Coupled,
        };
        let milstein = Milstein::new(&diffusion, &q.eigenvalues()[..diffusion.inputs[2].width()]);
        let transport = match coarser {
            Some(model) if model.linear.is_of(linear.generator()) && !spde.diffusion.needs_quadrature() => {
                model.transport.clone()
            }
            _ => Transport::new(&linear, &diffusion)?,
        };
        let model = Self {
            intensity,
            geometric: None,
            generator,
            semigroup,
            drift,
            diffusion,
            jumps,
            jump_mean,
            steering,
            linear,
            rest,
            shifted_drift,
            taming,
            milstein,
            transport,
        };
        let layout = spde.layout();
        let numbers = Vec::from_iter(
            layout.iter().filter(|(own, _)| own.basis.is_euclidean()).flat_map(|(_, rows)| rows),
        );
        let geometric = if model.steering.is_none() {
            Geometric::of(&model, &numbers, q.eigenvalues(), horizon)?
        } else {
            None
        };
        Ok(Self { geometric: geometric.map(Arc::new), ..model })
    }

    /// The number of coefficients in a state.
    pub fn dimension(&self) -> usize {
        self.generator.rows()
    }

    /// The number of Brownian motions β_k: the modes of Q, up to the last that has any variance.
    pub fn noise_modes(&self) -> usize {
        self.diffusion.inputs[2].width()
    }

    /// Whether the diffusion does not depend on the state.
    pub fn is_additive(&self) -> bool {
        !self.diffusion.outputs[0].depends_on(&self.diffusion.inputs[1])
    }

    /// Whether the drift is linear in the state, but for a term that does not read it.
    pub fn has_linear_drift(&self) -> bool {
        self.drift.outputs[0].is_affine_in(&self.drift.inputs[1])
    }

    /// The same model, whose default step gives each jump of the drift a derivative. See
    /// [`Function::with_smooth_steps`]; `width` gets a graph in the inputs of [`drift`](Self::drift).
    pub fn with_smooth_drift(mut self, width: impl FnMut(&Expr) -> f64) -> Self {
        self.rest = self.rest.with_smooth_steps(width);
        self
    }

    /// The coordinates that only ever change in proportion to themselves between jumps, as prices do.
    pub fn geometric_coordinates(&self) -> &[usize] {
        self.geometric.as_ref().map_or(&[], |own| &own.places[0])
    }

    /// Whether the default step has no error, however long it is.
    pub fn is_exact(&self) -> bool {
        let is_constant = |model: &Self| {
            let Function { inputs: [t, x, _], outputs: [noise] } = &model.diffusion;
            model.rest.outputs[0].as_constant().is_some()
                && !(noise.depends_on(t) || noise.depends_on(x))
                && !matches!(model.transport, Transport::Times { .. })
        };
        self.jumps.is_none()
            && self.steering.is_none()
            && self
                .geometric
                .as_ref()
                .map_or_else(|| is_constant(self), |own| is_constant(&own.logarithms(self)))
    }

    /// Whether no noise and no jump ever moves the state.
    pub fn is_deterministic(&self) -> bool {
        self.diffusion.outputs[0].is_zero()
            && self.jumps.is_none()
            && self.steering.as_ref().is_none_or(|steering| steering.diffusion.is_none())
    }

    /// The jumps in a stretch of time of this length, if the model has any.
    pub(crate) fn arrivals(&self, span: f64) -> Result<Option<Arrivals>> {
        self.jumps.as_ref().map(|(rate, _)| Arrivals::new(rate * span, self.intensity.is_some())).transpose()
    }

    /// What a possible jump adds to the state.
    pub(crate) fn displacement(&self, t: &Expr, x: &Expr, jump: &Jump) -> Expr {
        let Some((bound, size)) = &self.jumps else { return 0.0.into() };
        let is_kept = self
            .intensity
            .as_ref()
            .map_or(1.0.into(), |rate| (&rate.call([t, x])[0] - *bound * &jump.luck).step());
        &jump.happens * is_kept * &size.call([t, x, &jump.mark])[0]
    }

    /// z_k = ⟨∇u, B(t, x) √λ_k f_k⟩, from the gradient ∇u.
    pub fn z(&self, t: &Expr, x: &Expr, gradient: &Expr) -> Expr {
        let xi = Expr::input(self.noise_modes());
        self.diffusion.call([t, x, &xi])[0].pull_back(gradient, &xi)
    }
}

/// Refuses a diffusion that is not linear in its noise.
fn check_linear(diffusion: &Function<3>) -> Result<()> {
    let [t, x, xi] = &diffusion.inputs;
    if diffusion.outputs[0].is_affine_in(xi) && diffusion.call([t, x, &Expr::zeros(xi.width())])[0].is_zero()
    {
        return Ok(());
    }
    let home = "the diffusion must be linear in the noise, as (1 + xk) * wk is; \
                move what does not multiply the noise to the drift";
    Err(Error::Term { part: "diffusion", source: hilbert_expr::Error::Unbound { name: "wk", home } })
}
