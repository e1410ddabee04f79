//! The link of a build without MPI, where every team is of one and sends nothing.

use crate::error::Result;

pub fn open() -> Result<()> {
    super::launcher::check_alone()
}

pub fn close() {}

pub fn place() -> Option<[usize; 2]> {
    None
}

pub fn gather(mine: &[f64], _: &[usize]) -> Vec<f64> {
    mine.to_vec()
}

pub fn exchange(outgoing: &[f64], _: &[usize], _: &[usize]) -> Vec<f64> {
    outgoing.to_vec()
}

pub fn broadcast(bytes: Vec<u8>) -> Vec<u8> {
    bytes
}

pub fn send_to_lead(_: &[u8]) {
    unreachable!("a team of one has only its lead")
}

pub fn receive(_: usize) -> Vec<u8> {
    unreachable!("a team of one has only its lead")
}
