"""The classical solvers against closed forms. Each must be sharp, and right to within its own doubt."""

import unittest
from dataclasses import replace
from math import exp, factorial, log, pi, sqrt, tanh

import numpy as np
from scipy.special import ndtr

from random_problems.grammar.statement import Model
from random_problems.truths.basis import Basis
from random_problems.truths.clock import Clock
from random_problems.truths.gaussian import Pointwise, Reduced
from random_problems.truths.jumps import Jumps
from random_problems.truths.line import Line
from random_problems.truths.linear import Linear
from random_problems.truths.plane import Plane
from random_problems.truths.riccati import Quadratic
from random_problems.truths.truth import extrapolate

ONE, ZERO = np.ones((1, 1)), np.zeros(1)
BROWNIAN = Linear(generator=0 * ONE, noise=ONE, start=ZERO, push=ZERO)
SQUARE = np.diag([1.0, 0.0])
CALL = Line(
    terminal="max(p - 1.1, 0)", drift="0.05 * p", diffusion="0.2 * p", driver="-0.05 * y", log_unit=0.2
)


def black_scholes(forward: float, variance: float) -> float:
    """The price of CALL."""
    d = (log(forward / 1.1) + variance / 2) / sqrt(variance)
    return exp(-0.05) * (forward * ndtr(d) - 1.1 * ndtr(d - sqrt(variance)))


def controlled_kink(control: float) -> float:
    """-log E exp(-control |W|) / control."""
    return -(control**2 / 2 + log(2 * ndtr(-control))) / control


class Case(unittest.TestCase):
    def assert_gives(self, model: Model, expected: float, accuracy: float = 0) -> None:
        truth = model.truth()
        self.assertTrue(truth.is_sharp(), truth)
        self.assertLessEqual(
            abs(truth.value - expected), truth.doubt + accuracy, f"{truth} is not {expected}"
        )


class Extrapolation(Case):
    def test_the_doubt_covers_an_error_of_first_order(self) -> None:
        truth = extrapolate(lambda n: 1 + 0.1 / n, finest=8)
        self.assertFalse(truth.is_sharp())
        self.assertLessEqual(abs(truth.value - 1), truth.doubt)

    def test_a_scheme_that_fails_is_not_sharp(self) -> None:
        self.assertFalse(extrapolate(lambda n: np.nan, finest=4).is_sharp())


class OneState(Case):
    def test_black_scholes(self) -> None:
        self.assert_gives(CALL, black_scholes(exp(0.05), 0.04))
        with self.assertRaises(AssertionError):
            self.assert_gives(replace(CALL, diffusion="0.2002 * p"), black_scholes(exp(0.05), 0.04))

    def test_a_volatility_that_switches(self) -> None:
        call = replace(CALL, diffusion="p * (0.1 + 0.2 * step(t - 0.43))", clock=Clock((0.43,)))
        self.assert_gives(call, black_scholes(exp(0.05), 0.43 * 0.01 + 0.57 * 0.09))

    def test_the_american_put_of_longstaff_and_schwartz(self) -> None:
        payoff = "max(40 - 36 * p, 0)"
        put = replace(CALL, terminal=payoff, obstacle=payoff, drift="0.06 * p", driver="-0.06 * y")
        self.assert_gives(put, 4.48667, accuracy=5e-6)

    def test_stopping_in_a_window(self) -> None:
        line = Line(
            terminal="0", obstacle="max(p, 0) * step(t - 0.53) * step(0.54 - t)", clock=Clock((0.53, 0.54))
        )
        self.assert_gives(line, sqrt(0.54 / 2 / pi))

    def test_merton(self) -> None:
        rate, growth = 1.5, exp(-0.1 + 0.15**2 / 2)
        terms = (
            rate**n
            / factorial(n)
            * black_scholes(exp(0.05 - rate * (growth - 1)) * growth**n, 0.04 + n * 0.15**2)
            for n in range(30)
        )
        self.assert_gives(
            replace(CALL, jumps=Jumps(rate, "p * (exp(0.15 * mark - 0.1) - 1)")), exp(-rate) * sum(terms)
        )

    def test_the_nonlocal_term_adds_jumps_that_are_not_compensated(self) -> None:
        line = Line(terminal="p^2", jumps=Jumps(2, "0.3"), driver="0.5 * nonlocal")
        self.assert_gives(line, 1 + 3 * 0.3**2 + 0.3**2)

    def test_cole_hopf(self) -> None:
        self.assert_gives(Line(terminal="abs(p)", driver="-2 * z^2 / 2"), controlled_kink(2))

    def test_z_includes_the_diffusion(self) -> None:
        self.assert_gives(Line(terminal="step(p - 0.3)", diffusion="1.5", driver="z"), ndtr(1.2 / 1.5))

    def test_a_driver_that_is_nonlinear_in_y(self) -> None:
        self.assert_gives(Line(terminal="0.5", driver="y - y^3"), 1 / sqrt(1 + 3 * exp(-2)))

    def test_a_pulse_and_an_oscillation(self) -> None:
        driver = "50 * exp(-((t - 0.5) / 0.003)^2) + cos(14.6 * pi * t)"
        line = Line(terminal="p^2", driver=driver, clock=Clock((0.488, 0.5, 0.512), cycles=7.3))
        self.assert_gives(line, 1 + 0.15 * sqrt(pi) + np.sin(14.6 * pi) / (14.6 * pi))


class TwoStates(Case):
    EXCHANGE = Plane(
        terminal=lambda p, q: np.maximum(p - q, 0),
        drift=lambda p, q: (0 * p, 0 * q),
        diffusion=lambda p, q: (1 + 0 * p, 0.6 + 0 * q),
        correlation=-0.4,
    )
    DEVIATION = sqrt(1 + 0.36 + 2 * 0.4 * 0.6)

    def test_an_exchange_option(self) -> None:
        self.assert_gives(self.EXCHANGE, self.DEVIATION / sqrt(2 * pi))

    def test_cole_hopf(self) -> None:
        plane = replace(self.EXCHANGE, terminal=lambda p, q: abs(p - q), driver="-0.25 * z^2 / 2")
        self.assert_gives(plane, self.DEVIATION * controlled_kink(0.25 * self.DEVIATION))

    def test_a_rotation(self) -> None:
        plane = Plane(
            terminal=lambda p, q: np.cos(p),
            drift=lambda p, q: (2 * q + 1, -2 * p),
            diffusion=lambda p, q: (1 + 0 * p, 1 + 0 * q),
        )
        self.assert_gives(plane, exp(-0.5) * np.cos(np.sin(2) / 2))

    def test_stopping_agrees_with_one_state(self) -> None:
        payoff = "max(0.5 + p, 0)"
        line = Line(terminal=payoff, obstacle=payoff, driver="-0.3 * y").truth()
        plane = replace(
            self.EXCHANGE, terminal=lambda p, q: np.maximum(0.5 + p, 0), driver="-0.3 * y", can_stop=True
        )
        self.assert_gives(plane, line.value, accuracy=line.doubt)


class ManyStates(Case):
    def test_riccati(self) -> None:
        model = Quadratic(
            dynamics=replace(BROWNIAN, start=ZERO + 1), terminal=0 * SQUARE, running=SQUARE, control=8
        )
        self.assert_gives(model, tanh(4) / 4 + log(np.cosh(4)) / 16)

    def test_cole_hopf_under_a_strong_control(self) -> None:
        model = Reduced(dynamics=BROWNIAN, row=ZERO + 1, centre=0, payoff="abs(p)", control=20)
        self.assert_gives(model, controlled_kink(20))

    def test_riccati_agrees_with_cole_hopf_on_a_forced_langevin_equation(self) -> None:
        dynamics = Linear(
            generator=np.array([[0, 1], [-4, -100]]),
            noise=np.diag([0, 200]),
            start=np.array([1, 0]),
            push=np.array([0, 1]),
            forcing="50 * step(t - 0.3)",
            loudness="1 + t",
            clock=Clock((0.3,)),
        )
        reduced = Reduced(dynamics=dynamics, row=np.array([1, 0]), centre=0, payoff="p^2", control=3).truth()
        model = Quadratic(
            dynamics=dynamics, terminal=np.diag([1.0, 0, 0]), running=np.zeros((3, 3)), control=3
        )
        self.assert_gives(model, reduced.value, accuracy=reduced.doubt)

    def test_a_rare_payoff(self) -> None:
        model = Reduced(dynamics=BROWNIAN, row=ZERO + 1, centre=0, payoff="step(p - 5)", discount=0.5)
        self.assert_gives(model, exp(-0.5) * ndtr(-5))

    def test_multiplicative_noise_and_jumps(self) -> None:
        dynamics = replace(BROWNIAN, noise=0 * ONE, start=ZERO + 1)
        model = Quadratic(
            dynamics=dynamics,
            terminal=SQUARE,
            running=0 * SQUARE,
            multipliers=ONE[None],
            jump_covariance=2 * ONE,
        )
        self.assert_gives(model, 3 * exp(1) - 2)

    def test_white_noise_on_a_rod(self) -> None:
        basis, rates = Basis("sine", 4, length=2), 2 * (pi * np.arange(1, 5) / 2) ** 2
        heat = Linear(
            generator=-basis.gram(derivatives=(1, 1)), noise=np.eye(4), start=np.zeros(4), push=np.zeros(4)
        )
        variances = -np.expm1(-rates) / rates
        model = Pointwise(dynamics=heat, basis=basis, unit=1, payoff="p^2", running="p^2")
        self.assert_gives(model, (variances + (1 - variances) / rates).sum())


class Bases(unittest.TestCase):
    def test_the_first_functions_are_those_of_the_manual(self) -> None:
        firsts = {
            "sine": ["sqrt(2) * sin(pi * s)", "sqrt(2) * sin(2 * pi * s)", "sqrt(2) * sin(3 * pi * s)"],
            "cosine": ["1", "sqrt(2) * cos(pi * s)", "sqrt(2) * cos(2 * pi * s)"],
            "fourier": ["1", "sqrt(2) * cos(2 * pi * s)", "sqrt(2) * sin(2 * pi * s)"],
            "legendre": ["1", "sqrt(3) * (2 * s - 1)", "sqrt(5) * (6 * s^2 - 6 * s + 1)"],
        }
        for name, fields in firsts.items():
            np.testing.assert_allclose(
                [Basis(name, 3).project(field) for field in fields], np.eye(3), atol=1e-13
            )

    def test_each_is_orthonormal_and_has_its_derivative(self) -> None:
        s = np.array([0.4, 2.2])
        for name in "sine", "cosine", "fourier", "legendre":
            basis = Basis(name, 7, length=3)
            np.testing.assert_allclose(basis.gram(), np.eye(7), atol=1e-13)
            np.testing.assert_allclose(
                basis.at(s, 1), (basis.at(s + 1e-6) - basis.at(s - 1e-6)) / 2e-6, atol=1e-7
            )

    def test_a_kernel_with_a_kink(self) -> None:
        covariance = Basis("cosine", 1).covariance("exp(-50 * abs(s - r))")
        np.testing.assert_allclose(covariance, [[2 / 50 - 2 / 50**2]], rtol=1e-8)
