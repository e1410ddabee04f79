//! How much of the variance of an Ornstein-Uhlenbeck field its leading modes hold.

use hilbert::{Basis, Covariance};

fn main() -> hilbert::Result<()> {
    let field = Covariance::from_kernel(&Basis::cosine(64)?, |s, r| (-(s - r).abs() / 0.2).exp())?;
    for modes in [1, 4, 16, 64] {
        let share: f64 = field.eigenvalues()[..modes].iter().sum();
        println!("{modes:2} modes hold {:.1}% of the variance", 100.0 * share);
    }
    Ok(())
}
