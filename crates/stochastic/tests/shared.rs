//! One Brownian path under several schemes and grids.

use hilbert::{Row, block};
use stochastic::*;

/// dX = X dW from 1, whose solution is exp(W − t / 2). The state is X + `shift`.
fn geometric(shift: f64) -> Simulation {
    let spde = Spde::new(&Basis::euclidean(1).unwrap()).diffusion(|_, x| x - shift);
    Simulation::new(&spde, &Gaussian::at(&[1.0 + shift]), 1.0)
}

#[test]
fn each_scheme_tends_to_the_solution_on_that_path_at_its_strong_order() {
    let error = |scheme, steps: usize, shift: f64| {
        let paths = geometric(shift).scheme(scheme).steps(steps).paths().unwrap();
        let miss = |seed| {
            let brownian = Brownian::new(1, 1.0, 256, seed).unwrap();
            let end = brownian.increments(1).unwrap().next().unwrap()[0];
            (paths.along(&brownian).unwrap()[steps][0] - shift - (end - 0.5).exp()).abs()
        };
        (0..400).map(miss).sum::<f64>()
    };
    // The default step takes X by its logarithm, which is exact. It cannot do so for X + 1.
    assert!(error(Scheme::SecondOrder, 4, 0.0) < 1e-9);
    for (scheme, order) in [(Scheme::MildEuler, 0.5), (Scheme::SecondOrder, 1.0)] {
        let measured = (error(scheme, 16, 1.0) / error(scheme, 256, 1.0)).log2() / 4.0;
        assert!((measured - order).abs() < 0.12, "{scheme:?}: {measured}");
    }
}

#[test]
fn a_path_that_does_not_fit_is_refused() {
    let along = |modes, horizon, steps| {
        geometric(0.0).steps(10).paths()?.along(&Brownian::new(modes, horizon, steps, 0)?)
    };
    assert!(along(1, 1.0, 30).is_ok());
    assert_eq!(along(1, 1.0, 25), Err(Error::Indivisible { steps: 10, own: 25 }));
    assert!(along(2, 1.0, 30).is_err() && along(1, 2.0, 30).is_err() && along(1, 1.0, 0).is_err());
}

#[test]
fn increments_in_place_of_normals_are_refused() {
    let model = Spde::new(&Basis::euclidean(1).unwrap()).model(1.0).unwrap();
    let stepper = Stepper::new(&model, Scheme::MildEuler, 0.01).unwrap();
    let advance = |normals: &[Row<f64>]| stepper.advance(0.0, &mut block::zeros(1), normals, &mut Vec::new());
    let normals = Stream::new(0, 0, 0, 0).normals::<f64>(1);
    assert!(advance(&normals).is_ok() && advance(&block::zeros(1)).is_ok());
    assert!(advance(&block::repeated(&[0.1])).is_ok());
    assert!(matches!(advance(&[Row(normals[0].map(|xi| 0.1 * xi))]), Err(Error::NotStandard { .. })));
}
