//! Terms of mean zero that follow the even part of a label's noise.

use hilbert_expr::{Expr, Function};

use super::policy::Policy;
use super::transition::Transition;
use crate::error::Result;
use crate::problem::matrix_of;
use crate::value::{Net, Passage, Snapshot, operator};

/// The most normals whose products all enter a variate.
const MOST_NORMALS: usize = 128;

/// The variate for the `total` of a step, in which that of the network at its end counts `growth` times.
pub(super) fn control_variate(
    transition: &Transition,
    [guess, later]: [&Snapshot; 2],
    policy: &Policy,
    [total, x, normals, control, growth]: [&Expr; 5],
) -> Result<Expr> {
    let (context, count) = (guess.context, transition.diffusive_normals());
    // The curvature of a largest element at one state says nothing of that at another, and would only add noise.
    if context.equation.model.is_deterministic() || context.has_largest {
        return Ok(0.0.into());
    }
    let has_form = context.is_quadratic() && count <= MOST_NORMALS;
    let variate = match later.net.as_ref().filter(|_| !has_form) {
        Some(net) => {
            growth * of_network(net, transition, [guess, later], policy, [x, normals, control, growth])?
        }
        None => 0.0.into(),
    };
    if !context.is_quadratic() {
        return Ok(variate);
    }
    // What is left is one quadratic form in the normals, at every state.
    let (rest, start) = (
        Function { inputs: [x.clone(), normals.clone()], outputs: [total - &variate] },
        Expr::constant(&context.problem().start.mean),
    );
    let slope = Function::new([count], |[xi]| {
        [rest.call([&start, &xi.embed(0, normals.width())])[0].gradient(xi) / 2.0]
    });
    let xi = normals.select(0..count);
    Ok(if has_form {
        let form = matrix_of(&slope);
        xi.apply(&operator(&form)?).dot(&xi) - form.trace()
    } else {
        // Its row sums stand for its diagonal.
        variate + slope.call([&Expr::from(1.0).repeat(count)])[0].dot(&(xi.square() - 1.0))
    })
}

fn of_network(
    net: &Net,
    transition: &Transition,
    [guess, later]: [&Snapshot; 2],
    policy: &Policy,
    [x, normals, control, growth]: [&Expr; 4],
) -> Result<Expr> {
    let (context, &Transition { t, h, .. }) = (guess.context, transition);
    let landing =
        |x: &Expr, xi: &Expr| transition.landing(x, &xi.embed(0, transition.normals()), &0.0.into());
    let (steered, shift) = transition.under(control);
    let steered = |x: &Expr, xi: &Expr| steered.landing(x, &xi.embed(0, transition.normals()), &0.0.into());
    let [_, time] = transition.times(&Expr::zeros(transition.normals()));
    let source = |x: &Expr, end: &Expr| {
        let mut unknowns = later.unknowns(end);
        let steering = match policy.z() {
            None => context.gain(&time, end, &guess.control(x), &unknowns.z),
            Some(z) => {
                unknowns.z = z.repeat(unknowns.z.width());
                0.0.into()
            }
        };
        let growth = context.driver.slopes(&time, end, &unknowns).y * &unknowns.y;
        h / 2.0 * (context.driver.at(&time, end, &unknowns) - steering - growth)
    };
    let (from, to, law) = (&guess.frame, &later.frame, &later.node.law);
    net.control_variate(&Passage {
        context,
        t,
        h,
        from,
        to,
        law,
        x,
        normals,
        control: &shift,
        diffusive: transition.diffusive_normals(),
        landing: &landing,
        steered: &steered,
        source: &source,
        driver: &|end| h / 2.0 * context.driver.at(&time, end, &later.unknowns(end)),
        growth,
    })
}
