"""What the grammar writes."""

import tomllib
import unittest

from random_problems.formula import substitute
from random_problems.grammar.draw import Draw
from random_problems.grammar.statement import Statement
from random_problems.grammar.units import Scale, Units
from random_problems.problem import FAMILIES
from random_problems.truths.basis import Basis
from random_problems.truths.jumps import Jumps
from random_problems.truths.line import Line


def text(family: str, key: str) -> str:
    draw = Draw(key)
    statement, _ = FAMILIES[family](draw)
    return Units.drawn(draw, statement).file(statement)


class Grammar(unittest.TestCase):
    def test_a_key_fixes_the_file(self) -> None:
        for family in FAMILIES:
            first, again, other = (text(family, key) for key in "aab")
            self.assertEqual(first, again)
            self.assertNotEqual(tomllib.loads(first), tomllib.loads(other))

    def test_units_change_the_file_and_the_truth_alike(self) -> None:
        statement = Statement(
            space=Basis("euclidean", 1),
            drift="t - x",
            jumps=Jumps(1, "0.5 * mark"),
            terminal="1 + sin(x)",
            driver="0.5 * zk + 0.5 * nonlocal - y",
        )

        def read_back(units: Units) -> Line:
            """The file read back, with only the change of time that a horizon of 1 needs."""
            file = tomllib.loads(units.file(statement))
            dynamics, horizon = file["dynamics"], file["dynamics"]["horizon"]
            meanings = {"x": f"(p + {file.get('start', {}).get('state', 0)})", "t": f"(t * {horizon})"}
            meanings |= {"zk": f"(z / sqrt({horizon}))", "nonlocal": f"(nonlocal / {horizon})"}
            return Line(
                drift=substitute(f"{horizon} * ({dynamics['drift']})", **meanings),
                diffusion=f"sqrt({horizon}) * {dynamics.get('diffusion', 1)}",
                jumps=Jumps(horizon * file["jumps"]["rate"], file["jumps"]["size"]),
                terminal=substitute(file["equation"]["terminal"], **meanings),
                driver=substitute(f"{horizon} * ({file['equation']['driver']})", **meanings),
            )

        units = Units(horizon=4, state=Scale(0.7, 30), value=Scale(-2, 3))
        expected, found = units.truth(read_back(Units(1, Scale(), Scale())).truth()), read_back(units).truth()
        self.assertAlmostEqual(found.value, expected.value, delta=found.doubt + expected.doubt)
        self.assertTrue(found.is_sharp())
