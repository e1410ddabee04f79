//! The dbdp command.
fn main() {}
