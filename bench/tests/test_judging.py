"""The rules that judge the solver reject what they should."""

import json
import subprocess
import unittest

from cases import Case, deserves_second_run, judge
from random_problems.truths.truth import Truth
from random_problems.verdict import Answer, Tally

GOOD = Answer(1.005, 0.01, Truth(1, 1e-6))


def broken_rules(answers: list[Answer | None]) -> list[int]:
    return [index for index, holds in enumerate(Tally.of(answers).rules().values()) if not holds]


def answered(value: float, error: float, status: int = 0) -> subprocess.CompletedProcess[str]:
    return subprocess.CompletedProcess([], status, json.dumps({"value": value, "error": error}), "")


class Calibration(unittest.TestCase):
    def test_each_rule_can_fail_alone(self) -> None:
        uncovered = Answer(1.02, 0.01, GOOD.truth)
        self.assertEqual(broken_rules([*[GOOD] * 93, *[uncovered] * 7]), [])
        self.assertEqual(broken_rules([*[GOOD] * 92, *[uncovered] * 8]), [0])
        self.assertEqual(broken_rules([*[GOOD] * 99, Answer(1.02, 0, GOOD.truth)]), [1])
        self.assertEqual(broken_rules([*[GOOD] * 99, None]), [2])
        self.assertEqual(broken_rules([Answer(1.005, 0.06, GOOD.truth)]), [3])

    def test_the_doubt_is_allowed_for(self) -> None:
        self.assertEqual(broken_rules([Answer(1.02, 0.001, Truth(1, 0.0195))]), [])


class Cases(unittest.TestCase):
    def test_an_answer_is_judged_by_its_own_bar(self) -> None:
        for value, error, verdict in (
            (1.002, 0.001, "ok"),
            (1.004, 0.001, "WRONG"),
            (1, 0.02, "short"),
            (1.02, 0.009, "short"),
        ):
            self.assertEqual(judge(Case(value=1), answered(value, error)).verdict, verdict)
        self.assertEqual(judge(Case(at_most=1), answered(0.9, 0.001)).verdict, "ok")
        self.assertEqual(judge(Case(value=1, reached=True), answered(1, 0.001, status=3)).verdict, "short")
        self.assertEqual(judge(Case(status=2), answered(1, 0.001)).verdict, "failed")

    def test_a_second_run_is_only_for_a_wide_bar_that_met_the_tolerance(self) -> None:
        self.assertTrue(deserves_second_run(Case(value=1), answered(1.02, 0.03)))
        self.assertFalse(deserves_second_run(Case(value=1, at_once=True), answered(1.02, 0.03)))
        self.assertFalse(deserves_second_run(Case(value=1), answered(1.02, 0.009)))
        self.assertFalse(deserves_second_run(Case(value=1), answered(1.02, 0.03, status=3)))
