"""What the tests share."""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import pytest

import dbdp

Command = Callable[..., subprocess.CompletedProcess[str]]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def rod() -> dbdp.Solution:
    return dbdp.solve("heat-control", set={"space.modes": 8}, progress=False)


@pytest.fixture
def command() -> Command:
    """Runs the command that the package installs."""
    return lambda *words: subprocess.run(
        [sys.executable, "-m", "dbdp", *words], capture_output=True, encoding="utf-8", check=False
    )
