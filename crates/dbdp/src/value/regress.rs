//! Fits û at one node: its backbone and its networks, each to what the others leave of the labels.

use deeponet::ridge::Ridge;
use hilbert_expr::Expr;

use super::backbone::Backbone;
use super::field::Fields;
use super::kinds::Net;
use super::labelled::Table;
use super::network::{Fitted, Labels, Network, Training};
use crate::error::Result;
use crate::settings::{Architecture, Dbdp};

/// A quadratic form, or a ridge network beside a field network, is added if it takes this share of the loss.
const WORTHWHILE: f64 = 0.3;

/// The tolerances that the misses of all nodes may add up to. Most of them cancel.
const POOR: f64 = 20.0;

/// Beside a field network, a ridge network reads one coordinate for each so many samples.
const SAMPLES_FOR_EACH: usize = 16;

/// Whether a miss of this mean square at every step would add up to so much that another kind of network is worth a try.
pub(crate) fn is_poor(loss: f64, steps: usize, settings: &Dbdp) -> bool {
    steps as f64 * loss.sqrt() > POOR * settings.accuracy()
}

/// The sum of some networks, as a function of the state.
fn value<'a>(parts: &'a [Net], training: &'a Training) -> Result<impl Fn(&Expr) -> Expr + use<'a>> {
    let (Training { context, t, frame, .. }, x) = (training, Expr::input(training.context.dimension()));
    let outputs = [Net::Sum(parts.to_vec()).outputs(context, *t, frame, &x)?.u];
    let function = hilbert_expr::Function { inputs: [x], outputs };
    Ok(move |x: &Expr| function.call([x])[0].clone())
}

/// One network of this kind, fitted to what the `others` leave.
fn fit_beside(
    kind: Architecture,
    others: &[Net],
    (table, training): (&Table, &Training),
    start: Option<&Net>,
) -> Result<Option<Fitted<Net>>> {
    let mut rest =
        if others.is_empty() { None } else { Some(table.less(training, value(others, training)?)) };
    if let Some(rest) = rest.as_mut().filter(|_| kind != training.sizes.network) {
        rest.scaling = rest.scaling.narrowed(training.samples() / SAMPLES_FOR_EACH);
    }
    let (table, work) = rest.as_ref().map_or((table, 0.0), |rest| (rest, rest.work));
    let fitted = match kind {
        Architecture::Field => Fields::fit_to(table, training, start.and_then(Net::fields))?
            .map(|fitted| fitted.into_net(Net::Field)),
        Architecture::Ridge => Ridge::fit_to(table, training, start.and_then(Net::ridge))?
            .map(|fitted| fitted.into_net(Net::Ridge)),
    };
    Ok(fitted.map(|fitted| Fitted { work: fitted.work + work, ..fitted }))
}

struct ClosedForm {
    backbone: Backbone,
    loss: f64,
    work: f64,
}

/// A quadratic u without any network: coordinate by coordinate if that is enough, and else as a full form.
fn in_closed_form(start: &Backbone, table: &Table, training: &Training) -> Result<ClosedForm> {
    let mut backbone = start.clone();
    let [_, fitting] = backbone.refit(table, training, |_| 0.0.into())?;
    let [loss, judging] = table.loss(training, |x| backbone.graph(&training.frame, x));
    let work = fitting + judging;
    if loss.sqrt() <= table.goal || start.is_quadratic() {
        return Ok(ClosedForm { backbone, loss, work });
    }
    let full = in_closed_form(&start.clone().with_quadratic(table, training), table, training)?;
    Ok(ClosedForm { work: work + full.work, ..full })
}

/// Labels the states, and fits the round's kind of network from `start`. It gives nothing if a number stops being
/// finite. With `may_grow`, it tries whether a full quadratic form would help.
pub(crate) fn regress(
    labels: &Labels,
    training: &Training,
    start: Option<&Net>,
    may_grow: bool,
) -> Result<Option<Fitted<Net>>> {
    let is_quadratic = training.context.is_quadratic();
    let table = match (
        Table::new(labels, training),
        start.filter(|_| training.context.has_controls() && !is_quadratic),
    ) {
        (Some(table), Some(start)) => table.tempered(training, value(start.parts(), training)?),
        (table, _) => table,
    };
    let Some(table) = table else { return Ok(None) };
    let has_ridge = start.is_some_and(|start| start.ridge().is_some());
    let kinds: &[_] = match training.sizes.network {
        Architecture::Ridge => &[Architecture::Ridge],
        Architecture::Field if has_ridge => &[Architecture::Field, Architecture::Ridge],
        Architecture::Field => &[Architecture::Field],
    };
    let earlier = |kind: &Architecture| match kind {
        Architecture::Field => start?.fields().cloned().map(Net::Field),
        Architecture::Ridge => start?.ridge().cloned().map(Net::Ridge),
    };
    let mut networks: Vec<_> = kinds.iter().map(earlier).collect();
    let present = |networks: &[Option<Net>]| networks.iter().flatten().cloned().collect::<Vec<_>>();
    let mut backbone = Backbone::at(&table, training, start.and_then(Net::backbone))?;
    let (mut work, mut loss) = (table.work, f64::NAN);
    if is_quadratic && present(&networks).is_empty() {
        let own = in_closed_form(&backbone, &table, training)?;
        work += own.work;
        if own.loss.sqrt() <= table.goal || Backbone::can_couple_all(training) {
            return Ok(table.fitted(Net::Backbone(own.backbone), own.loss, work));
        }
        backbone = backbone.with_quadratic(&table, training);
    }
    // A few controls couple all the coordinates, from the start.
    if training.context.has_controls() && !backbone.is_quadratic() {
        backbone = backbone.with_quadratic(&table, training);
    }
    if !backbone.is_empty() {
        work += backbone.refit(&table, training, value(&present(&networks), training)?)?[1];
    }
    let of_backbone = |backbone: &Backbone| (!backbone.is_empty()).then(|| Net::Backbone(backbone.clone()));
    for (j, &kind) in kinds.iter().enumerate() {
        let (own, mut others) = (networks[j].take(), present(&networks));
        others.extend(of_backbone(&backbone));
        let Some(fitted) = fit_beside(kind, &others, (&table, training), own.as_ref())? else {
            return Ok(None);
        };
        (networks[j], loss, work) = (Some(fitted.network), fitted.loss, work + fitted.work);
    }
    let mut parts = present(&networks);
    if training.sizes.network == Architecture::Field
        && (has_ridge || may_grow && is_poor(loss, training.sizes.steps, training.settings))
    {
        let mut all = Vec::from_iter(parts.iter().cloned().chain(of_backbone(&backbone)));
        let new =
            if has_ridge { None } else { fit_beside(Architecture::Ridge, &all, (&table, training), None)? };
        all.extend(new.iter().map(|new| new.network.clone()));
        // A ridge network's own loss leaves out the coordinates that it does not read.
        let [whole, more] = table.loss(training, value(&all, training)?);
        work += more + new.as_ref().map_or(0.0, |new| new.work);
        if has_ridge || whole < (1.0 - WORTHWHILE) * loss {
            parts.extend(new.map(|new| new.network));
            loss = whole;
        }
    }
    if loss.sqrt() > table.goal
        && (backbone.is_quadratic() || may_grow && loss.sqrt() > training.settings.accuracy())
    {
        let mut grown = backbone.clone().with_quadratic(&table, training);
        let [gain, more] = grown.refit(&table, training, value(&parts, training)?)?;
        if backbone.is_quadratic() || gain > WORTHWHILE * loss {
            (backbone, loss) = (grown, (loss - gain).max(0.0));
        }
        work += more;
    }
    parts.extend(of_backbone(&backbone));
    let miss =
        if labels.is_used.is_some() { table.mean_miss(training, value(&parts, training)?) } else { 0.0 };
    let mut net = Net::sum(parts);
    net.shift(miss);
    Ok(table.fitted(net, loss, work))
}
