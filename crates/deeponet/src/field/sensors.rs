//! What a field network reads at each point.

use hilbert::Basis;
use hilbert_expr::{Expr, Function};

use crate::error::{Error, Result, check_finite, check_size};

/// Linear images of the state, and given fields, at the points of a rule of quadrature.
#[derive(Clone, Debug)]
pub struct Sensors {
    /// x ↦ each channel at all points in turn.
    pub(super) read: Function<1>,
    /// How many of the first channels are the fields themselves. The others only refine them.
    pub(super) leading: usize,
    /// Each given field at all points in turn.
    pub(super) given: Vec<f64>,
    pub(super) weights: Vec<f64>,
}

impl Sensors {
    /// Sensors at points with these `weights`. Each of the graphs in the input `x` is one channel at
    /// all points, and is linear: first the `fields` themselves, and then their `details`.
    pub fn new(x: &Expr, fields: &[Expr], details: &[Expr], weights: &[f64]) -> Result<Self> {
        check_finite("the weights", weights, "give the weights of a rule of quadrature")?;
        let channels = [fields, details].concat();
        channels.iter().try_for_each(|channel| check_size("a channel", channel.width(), weights.len()))?;
        if fields.is_empty() || weights.is_empty() || !channels.iter().all(|channel| channel.is_affine_in(x))
        {
            return Err(Error::Channels);
        }
        let read = Function { inputs: [x.clone()], outputs: [Expr::concat(&channels)] };
        Ok(Self { read, leading: fields.len(), given: Vec::new(), weights: weights.to_vec() })
    }

    /// Sensors that read a function of this basis, and what smoothing it over each of these `lengths` takes away.
    /// In Rᵈ they read each coordinate, and there are no lengths.
    pub fn on(basis: &Basis, lengths: &[f64]) -> Result<Self> {
        let x = Expr::input(basis.modes());
        if basis.is_euclidean() && lengths.is_empty() {
            return Self::new(&x, std::slice::from_ref(&x), &[], &vec![1.0; basis.modes()]);
        }
        let (mesh, wavenumbers) = (basis.mesh(4)?, Expr::constant(&basis.wavenumbers()?));
        let values = basis.values_on(&mesh)?;
        let detail =
            |&length: &f64| ((1.0 - (-(length * &wavenumbers).square() / 2.0).exp()) * &x).apply(&values);
        Self::new(&x, &[x.apply(&values)], &Vec::from_iter(lengths.iter().map(detail)), &mesh.weights())
    }

    /// The same with one more given field, such as a coefficient of the medium, by its value at each point.
    pub fn with_given(mut self, values: &[f64]) -> Result<Self> {
        check_size("a given field", values.len(), self.points())?;
        check_finite("a given field", values, "give its value at each point")?;
        self.given.extend(values);
        Ok(self)
    }

    /// The number of coefficients in a state.
    pub fn dimension(&self) -> usize {
        self.read.inputs[0].width()
    }

    /// The number of points.
    pub fn points(&self) -> usize {
        self.weights.len()
    }

    /// The weight of each point.
    pub fn weights(&self) -> &[f64] {
        &self.weights
    }

    /// The number of channels.
    pub fn channels(&self) -> usize {
        self.read.outputs[0].width() / self.points()
    }

    /// The numbers that are read at one point: the channels, and then the given fields.
    pub fn inputs(&self) -> usize {
        self.channels() + self.given.len() / self.points()
    }

    /// Each channel of a state, at all points in turn.
    pub fn read(&self, x: &Expr) -> Expr {
        let [channels] = self.read.call([x]);
        channels
    }

    /// `body` of the inputs at each point, and of these `others` there. See [`Expr::at_each`].
    pub fn at_each<const I: usize>(
        &self,
        channels: &Expr,
        others: [&Expr; I],
        body: impl FnOnce(&Expr, [&Expr; I]) -> Expr,
    ) -> Expr {
        let given = Some(Expr::constant(&self.given)).filter(|given| given.width() > 0);
        let args: Vec<_> = others.into_iter().chain([channels]).chain(&given).collect();
        Expr::at_each(self.points(), &args, |args| {
            body(&Expr::concat(&args[I..]), std::array::from_fn(|k| &args[k]))
        })
    }
}
