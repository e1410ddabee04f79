//! The `dbdp` command, run as a user runs it.
#![cfg(unix)]

mod answers;
mod controls;
mod converge;
mod diagnose;
mod eval;
mod fields;
mod finance;
mod limits;
mod manual;
mod safety;
mod shell;
mod simulate;
mod sweep;
mod systems;
