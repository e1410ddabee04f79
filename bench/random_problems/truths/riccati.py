"""Quadratic costs under linear dynamics: the Riccati equation, or Lyapunov's if there is no control."""

from dataclasses import dataclass

import numpy as np

from random_problems.formula import Array, evaluate
from random_problems.truths.linear import Linear, integrate
from random_problems.truths.truth import Truth, extrapolate


@dataclass(frozen=True, kw_only=True)
class Quadratic:
    """The driver is weight(t) running - discount y - control |z|² / 2. Costs are forms in (X, 1)."""

    dynamics: Linear
    terminal: Array
    running: Array
    weight: str = "1"
    discount: float = 0
    control: float = 0
    multipliers: Array | None = None
    """Matrices M that each add loudness(t) M X dβ to dX. Not with a control."""
    jump_covariance: Array | None = None
    """The rate of compensated jumps times the second moment of their size. Not with a control."""

    def truth(self) -> Truth:
        return extrapolate(self._value, finest=4)

    def _value(self, resolution: int) -> float:
        dynamics, size = self.dynamics, len(self.terminal)
        generator, noise = np.pad(dynamics.generator, (0, 1)), np.pad(dynamics.noise, (0, 1))

        def slope(t: float, state: Array) -> Array:
            form, variance = state.reshape(size, size), evaluate(dynamics.loudness, t=t) ** 2
            generator[:-1, -1] = evaluate(dynamics.forcing, t=t) * dynamics.push
            rate = generator.T @ form + form @ generator + evaluate(self.weight, t=t) * self.running
            rate -= self.discount * form + 2 * self.control * variance * form @ noise @ form
            rate[-1, -1] += variance * np.vdot(noise, form)
            if self.jump_covariance is not None:
                rate[-1, -1] += np.vdot(self.jump_covariance, form[:-1, :-1])
            if self.multipliers is not None:
                rate[:-1, :-1] += variance * (self.multipliers.mT @ form[:-1, :-1] @ self.multipliers).sum(
                    axis=0
                )
            return -rate.ravel()

        backward = [(end, start) for start, end in reversed(dynamics.clock.pieces())]
        form = integrate(slope, self.terminal.ravel(), backward, resolution).reshape(size, size)
        start = np.append(dynamics.start, 1)
        return float(start @ form @ start)
