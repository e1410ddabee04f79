//! û at any time: the grid, what the networks read, and the kinds of network.

mod approximation;
mod backbone;
mod deeponet;
mod features;
mod fence;
mod field;
mod grid;
mod kinds;
mod labelled;
mod network;
mod regress;
mod ridge;
mod scaling;
mod sensing;
mod variate;

pub(crate) use self::approximation::{Approximation, Networks, Node, Reading, Snapshot};
pub(crate) use self::deeponet::{Loss, PaperNet};
pub(crate) use self::features::{Features, Frames};
pub(crate) use self::fence::Fence;
pub(crate) use self::grid::Grid;
pub(crate) use self::kinds::{Net, nearest};
pub(crate) use self::network::{Fitted, Labels, Law, Network, Outputs, Passage, Training};
pub(crate) use self::regress::{is_poor, regress};
pub(crate) use self::variate::operator;
