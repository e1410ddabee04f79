"""Linear dynamics, and the Lyapunov equation of their Gaussian law."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np
from scipy.integrate import odeint

from random_problems.formula import Array, evaluate
from random_problems.truths.clock import Clock


def integrate(
    slope: Callable[[float, Array], Array],
    state: Array,
    pieces: Iterable[tuple[float, float]],
    resolution: int,
) -> Array:
    """Solves an ODE piece by piece. The tolerance shrinks with the resolution, so the doubt includes it."""
    tolerance = 1e-7 / resolution**3
    for start, end in pieces:
        state = odeint(
            slope,
            state,
            (start, end),
            rtol=tolerance,
            atol=tolerance / 100,
            tcrit=[end],
            mxstep=10**6,
            tfirst=True,
        )[-1]
    return state


@dataclass(frozen=True)
class Law:
    mean: Array
    covariance: Array

    def along(self, rows: Array) -> tuple[Array, Array]:
        """The mean and the deviation of each row times the state."""
        return rows @ self.mean, np.sqrt(abs((rows @ self.covariance * rows).sum(axis=-1)))


@dataclass(frozen=True, kw_only=True)
class Linear:
    """dX = (generator X + forcing(t) push) dt + loudness(t) dW, where W has the covariance `noise`."""

    generator: Array
    noise: Array
    start: Array
    push: Array
    forcing: str = "0"
    loudness: str = "1"
    clock: Clock = field(default_factory=Clock)

    def run(
        self, resolution: int, running: Callable[[float, Law], float] = lambda *_: 0
    ) -> tuple[Law, float]:
        """The law at the horizon, and the integral of `running` up to it."""
        size = len(self.start)

        def law(state: Array) -> Law:
            return Law(state[:size], state[size:-1].reshape(size, size))

        def slope(t: float, state: Array) -> Array:
            now = law(state)
            mean = self.generator @ now.mean + evaluate(self.forcing, t=t) * self.push
            covariance = self.generator @ now.covariance + now.covariance @ self.generator.T
            covariance += evaluate(self.loudness, t=t) ** 2 * self.noise
            return np.concatenate([mean, covariance.ravel(), [running(t, now)]])

        end = integrate(slope, np.append(self.start, np.zeros(size**2 + 1)), self.clock.pieces(), resolution)
        return law(end), float(end[-1])
