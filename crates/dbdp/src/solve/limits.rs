//! The sizes of the first round, and the bounds within which they grow.

use hilbert_expr::{Expr, Function};

use crate::backend::Team;
use crate::error::{Error, Result};
use crate::problem::{Equation, Resolution};
use crate::settings::{Architecture, DEFAULT_TOLERANCE, Dbdp, Precision, Rules, Sizes};

/// The counted work in one unit of the budget: up to a second on two cores.
pub(super) const UNIT: f64 = 5e10;

/// The budget at the default tolerance. It grows in proportion at tighter ones, down to 1e-4.
const BUDGET: f64 = 60.0;

/// The bytes that training states may take when the solver chooses their number.
const MEMORY: f64 = 2.5e8;

/// The gigabytes past which a number of samples that the user fixes is refused.
const MEMORY_LIMIT: f64 = 16.0;

/// The least work of labelling one sample at one node and fitting it.
const LEAST_WORK: f64 = 2e4;

/// A formula is refused if it has more operations than the first, and they cost more than the second for
/// each sample. Long sums of numbers pass, and so do short formulas on fine grids.
const LONG: usize = 5000;
const DEAR: usize = 4_000_000;

/// The first round at the default tolerance. It is enough where u is a smooth function of a few numbers.
const FIRST: Sizes = Sizes {
    network: Architecture::Ridge,
    steps: 0,
    substeps: 1,
    samples: 2048,
    width: 12,
    iterations: 16,
    inputs: 512,
    paths: 512,
    draws: 1,
    probes: 1024,
    neglect: 0.0,
    reach: 1.0,
    keeps_policy: false,
    rules: Rules::COARSEST,
    precision: Precision::Single,
};

/// A first round's states hold at most about this many numbers at each node, unless that leaves too few of them.
const FIRST_NUMBERS: usize = 1 << 18;
const FEWEST_SAMPLES: usize = 256;

/// The gradient labels and the units of a field network's first round.
const FIELD_LABELS: usize = 1 << 14;
const FIELD_WIDTH: usize = 12;

/// The largest sizes that the solver chooses by itself.
const LARGEST: Sizes = Sizes { steps: 10_000, width: 512, inputs: 2048, rules: Rules::FINEST, ..FIRST };

/// The share of the tolerance's square that the coordinates left out may carry.
const NEGLECT: f64 = 0.1;

/// Training paths cover a control that moves the state up to this many times as far as noise does.
const COVERED_STRENGTH: f64 = 12.0;

/// What a plan must keep to.
#[derive(Clone, Debug)]
pub(super) struct Limits {
    pub settings: Dbdp,
    /// The coefficients of a state.
    pub dimension: usize,
    /// The modes of the noise, or without any those coefficients. The others follow from them.
    pub freedom: usize,
    /// The fewest steps that hold every switch.
    pub fewest_steps: usize,
    /// Whether more steps than those are of no use.
    pub leaps: bool,
    /// The least that training paths must be shaken, so that û is right around the routes to wells.
    pub least_reach: f64,
    /// The order of the method's error in the time step.
    pub order: f64,
}

impl Limits {
    /// The most work of all rounds together.
    pub fn budget(&self) -> f64 {
        let tightness = (DEFAULT_TOLERANCE / self.settings.accuracy()).clamp(1.0, DEFAULT_TOLERANCE / 1e-4);
        UNIT * self.settings.budget.unwrap_or(BUDGET * tightness)
    }

    /// A round that is cheap at any tolerance: it finds the feedback, and what to refine. The formulas
    /// ask for `steps`, and the control moves the state `strength` times as far as noise does.
    pub fn first(&self, steps: usize, strength: f64, Resolution { rules, precision }: Resolution) -> Sizes {
        let tolerance = self.settings.tolerance.clamp(DEFAULT_TOLERANCE / 1.5, 10.0 * DEFAULT_TOLERANCE);
        let grown = |size: usize| (size as f64 * (DEFAULT_TOLERANCE / tolerance).sqrt()).round() as usize;
        // A route to a distant well spreads the samples thin. It is fast, and its kink moves fast.
        let spread = self.least_reach.min(4.0);
        let samples = grown((FIRST_NUMBERS / self.dimension).clamp(FEWEST_SAMPLES, FIRST.samples));
        Sizes {
            steps: (grown(steps).max(4) as f64 * spread.powf(1.5)) as usize,
            samples: (samples as f64 * spread) as usize,
            paths: FIRST.paths.min(samples),
            probes: FIRST.probes.min(samples),
            neglect: NEGLECT * tolerance.powi(2),
            // Until there is a feedback to follow, the states must reach as far as it may take them.
            reach: (strength / COVERED_STRENGTH).max(self.least_reach).min(1e3),
            rules,
            precision,
            ..FIRST
        }
    }

    /// Whether a field network would have far fewer samples than a ridge network.
    pub fn is_large(&self) -> bool {
        6 * FIELD_LABELS <= FIRST.samples * self.dimension
    }

    /// These sizes, for the first round with another kind of network. A field network learns from every
    /// coefficient of a sample, so it needs fewer samples.
    pub fn with_network(&self, network: Architecture, sizes: Sizes) -> Sizes {
        let Sizes { samples, width, iterations, .. } = FIRST;
        let (samples, width) = match network {
            Architecture::Field => (samples.min(FIELD_LABELS / self.freedom), FIELD_WIDTH),
            _ => (samples, width),
        };
        let sizes = self.within(Sizes { network, samples: samples.max(1), width, iterations, ..sizes });
        Sizes {
            paths: Self::first_paths(sizes.samples),
            probes: FIRST.probes.min(2 * sizes.samples),
            ..sizes
        }
    }

    /// The paths with which an estimate of new networks starts.
    pub fn first_paths(samples: usize) -> usize {
        (samples / 4).max(FIRST.paths.min(samples))
    }

    /// The states that a path holds, and the columns of its label, in single precision.
    fn bytes_for_a_sample(&self, sizes: &Sizes) -> f64 {
        let bytes = if sizes.precision == Precision::Single { 4.0 } else { 8.0 };
        bytes * (self.dimension + 4) as f64 * ((sizes.steps as f64).log2() + 8.0)
    }

    /// The sizes with what the user fixed, and within memory.
    pub fn within(&self, sizes: Sizes) -> Sizes {
        let settings = &self.settings;
        let memory = MEMORY * (DEFAULT_TOLERANCE / settings.accuracy()).max(1.0).powf(0.25);
        let most = ((memory / self.bytes_for_a_sample(&sizes)) as usize).max(2 * FEWEST_SAMPLES);
        Sizes {
            network: settings.network.unwrap_or(sizes.network),
            steps: settings
                .steps
                .unwrap_or(if self.leaps { 1 } else { sizes.steps.min(LARGEST.steps) })
                .max(self.fewest_steps),
            samples: settings.samples.unwrap_or(
                sizes.samples.min(most).next_multiple_of(if sizes.network == Architecture::Ridge {
                    256
                } else {
                    128
                }),
            ),
            width: settings.width.unwrap_or(sizes.width.min(LARGEST.width)),
            iterations: settings.iterations.unwrap_or(sizes.iterations),
            inputs: settings.inputs.unwrap_or(sizes.inputs.min(LARGEST.inputs)),
            probes: sizes.probes.min(2 * most),
            rules: sizes.rules.at_most(LARGEST.rules),
            ..sizes
        }
    }

    /// After new networks: the share of the gradient that they may leave out.
    pub fn neglect(&self, before: f64) -> f64 {
        before.min(NEGLECT * self.settings.accuracy().powi(2))
    }

    /// Refuses more jumps than the finest grid can follow, and formulas that would fill the memory. It
    /// draws no path.
    pub fn check_equation(
        Equation { problem, model, terminal, driver, obstacle, .. }: &Equation,
    ) -> Result<()> {
        let (jumps, most) =
            (model.jumps.as_ref().map_or(0.0, |jumps| jumps.0 * problem.horizon), LARGEST.steps / 2);
        if jumps > most as f64 {
            return Err(Error::ManyJumps { jumps, most });
        }
        check_length("terminal", terminal)?;
        check_length("driver", driver)?;
        check_length("drift", &model.drift)?;
        check_length("diffusion", &model.diffusion)?;
        obstacle.iter().try_for_each(|obstacle| check_length("obstacle", obstacle))
    }

    /// Refuses samples that the user fixed, if they do not fit in memory, or one round of them is far
    /// beyond the budget.
    pub fn check_samples(&self, sizes: &Sizes) -> Result<()> {
        let gigabytes =
            sizes.samples as f64 * self.bytes_for_a_sample(sizes) / Team::current().size() as f64 / 1e9;
        if gigabytes > MEMORY_LIMIT {
            return Err(Error::Memory {
                samples: sizes.samples,
                dimension: self.dimension,
                gigabytes,
                limit: MEMORY_LIMIT,
            });
        }
        let work = LEAST_WORK * sizes.samples as f64 * sizes.steps as f64 / Team::current().size() as f64;
        if self.settings.samples.is_some() && work > self.budget().max(UNIT * BUDGET) {
            return Err(Error::Work { samples: sizes.samples, steps: sizes.steps, work: work / UNIT });
        }
        Ok(())
    }
}

/// The bytes that the first round holds for each coefficient of a state, and for each row of the blocks in
/// which the equation's terms are computed. Both are measured.
const LEAST_BYTES: [f64; 2] = [9e4, 8e3];

/// Refuses an equation whose first round does not fit in memory, before any sample is drawn.
pub(super) fn check_size(equation: &Equation) -> Result<()> {
    let dimension = equation.model.dimension();
    let terms = Function::new([1, dimension], |[t, x]| {
        [equation.parts(t, x, 1.0).iter().fold(Expr::from(0.0), |total, (_, part)| total + part.sum())]
    });
    let gigabytes =
        (LEAST_BYTES[0] * dimension as f64 + LEAST_BYTES[1] * terms.compile().scratch_rows() as f64) / 1e9;
    if gigabytes > MEMORY_LIMIT {
        Err(Error::TooLarge { dimension, gigabytes, limit: MEMORY_LIMIT })
    } else {
        Ok(())
    }
}

/// The gradient of a formula keeps the value of each of its operations, at each point and for each sample.
fn check_length<const I: usize>(part: &'static str, formula: &Function<I>) -> Result<()> {
    let program = formula.compile();
    match program.tape().count() {
        operations if operations > LONG && program.cost() > DEAR => {
            Err(Error::LongFormula { part, operations })
        }
        _ => Ok(()),
    }
}
