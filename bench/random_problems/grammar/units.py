"""Scales and offsets of the state, the value and time. They change the file, and the truth in a known way."""

import json
from dataclasses import dataclass

from random_problems.formula import product, substitute, total
from random_problems.grammar.draw import Draw
from random_problems.grammar.statement import Statement
from random_problems.truths.truth import Truth


@dataclass(frozen=True)
class Scale:
    """A quantity in the file is `offset` + `unit` times that in the statement."""

    unit: float = 1
    offset: float = 0

    def to_file(self, formula: str) -> str:
        return total(f"{self.offset:.14g}", product(self.unit, formula))

    def from_file(self) -> str:
        """A meaning for `substitute`."""
        shifted = f"({{}} - {self.offset:.14g})" if self.offset else "{}"
        return shifted if self.unit == 1 else f"({shifted} / {self.unit:.14g})"


@dataclass(frozen=True)
class Units:
    horizon: float
    state: Scale
    value: Scale

    @staticmethod
    def drawn(draw: Draw, statement: Statement) -> "Units":
        def scale(role: str, units: tuple[float, ...], can_shift: bool, sign: int = 1) -> Scale:
            unit = float(draw.name(f"{role}-unit", *map("{:g}".format, units))) if draw.chance(0.3) else 1
            is_shifted = can_shift and draw.chance(0.15)
            return Scale(
                sign * unit, unit * float(draw.name(f"{role}-offset", "3", "30", "1000")) if is_shifted else 0
            )

        # An offset must be a state that the generator leaves alone, and an obstacle lies below u.
        can_shift = statement.space.name != "sine" and isinstance(statement.generator, str)
        sign = 1 if statement.obstacle else draw.among(1, 1, 1, -1)
        return Units(
            horizon=float(draw.name("horizon", "0.01", "0.25", "4", "25")) if draw.chance(0.4) else 1,
            state=scale("state", (0.001, 0.1, 10, 100, 10000), can_shift),
            value=scale("value", (1e-6, 0.01, 100, 1e6), can_shift=True, sign=sign),
        )

    def truth(self, truth: Truth) -> Truth:
        return Truth(self.value.offset + self.value.unit * truth.value, abs(self.value.unit) * truth.doubt)

    def file(self, statement: Statement) -> str:
        """The text of the problem file."""
        defaults = {"generator": "none", "diffusion": "1", "noise": "1", "length": 1}
        sections = []
        for name, table in self._tables(statement).items():
            lines = [
                f"{key} = {_toml(value)}\n" for key, value in table.items() if value != defaults.get(key, "0")
            ]
            sections += [f"[{name}]\n{''.join(lines)}"] if lines else []
        return "\n".join(sections).replace("+ -", "- ").replace("- -", "+ ")

    def _tables(self, statement: Statement) -> dict[str, dict]:
        time, state, value, space = self.horizon, self.state, self.value, statement.space
        # The drift, noise and jumps of a wave act on its velocity.
        forced = state.unit / time if statement.generator == "wave" else state.unit
        scales = {"x": state, "xk": state, "dx": Scale(state.unit), "v": Scale(forced), "t": Scale(time)}
        scales |= {"y": value, "zk": Scale(value.unit / time**0.5), "nonlocal": Scale(value.unit / time)}

        def written(scale: Scale, formula: str) -> str:
            return scale.to_file(substitute(formula, **{name: of.from_file() for name, of in scales.items()}))

        dynamics: dict[str, object] = {"horizon": time, "generator": statement.generator}
        if isinstance(statement.generator, list):
            dynamics["generator"] = [[entry / time for entry in row] for row in statement.generator]
        elif statement.generator != "none":
            dynamics["diffusivity" if statement.generator == "heat" else "speed"] = (
                statement.coefficient / time
            )
        dynamics |= {
            "drift": written(Scale(forced / time), statement.drift),
            "diffusion": written(Scale(forced / time**0.5), statement.diffusion),
            "noise": statement.noise,
        }
        jumps, obstacle = statement.jumps, statement.obstacle
        return {
            "define": statement.define,
            "space": {"basis": space.name, "modes": space.modes, "length": space.length},
            "dynamics": dynamics,
            "jumps": {"rate": jumps.rate / time, "size": written(Scale(forced), jumps.size)} if jumps else {},
            "start": {
                "state": state.to_file(statement.state),
                "velocity": product(forced, statement.velocity),
                "spread": product(state.unit**2, statement.spread),
            },
            "equation": {
                "terminal": written(value, statement.terminal),
                "driver": written(Scale(value.unit / time), statement.driver),
                **({"obstacle": written(value, obstacle)} if obstacle else {}),
            },
        }


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_toml(entry)}" for key, entry in value.items()) + " }"
    return json.dumps(value)
