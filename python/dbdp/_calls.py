"""Long calls, which run on another thread so that this one can hear Ctrl-C."""

import os
import sys
import threading
import warnings
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from typing import TypeAlias, TypeVar

from . import _native
from ._errors import AccuracyWarning

T = TypeVar("T")

# Whether to print lines of progress, or a function that takes them.
Progress: TypeAlias = bool | Callable[[str], object]

# The seconds between looks at signals, which not every system lets end a wait.
PAUSE = 0.1


def listener(progress: Progress) -> Callable[[str], object]:
    if callable(progress):
        return progress
    return lambda line: print(line, file=sys.stderr, flush=True) if progress else None


def interruptible(work: Callable[[_native.Interrupt], T], *, has_partial_answer: bool) -> T:
    """Does the work. Ctrl-C asks it to end, and waits for its partial answer until a second Ctrl-C."""
    interrupt, future = _native.Interrupt(), Future[T]()

    def run() -> None:
        try:
            future.set_result(work(interrupt))
        except BaseException as error:
            future.set_exception(error)

    def finish() -> None:
        while not future.done():
            wait([future], PAUSE)

    try:
        threading.Thread(target=run, daemon=True).start()
        finish()
    except KeyboardInterrupt:
        interrupt.set()
        if not has_partial_answer:
            raise
        finish()
    finally:
        interrupt.set()
    return future.result()


def call(
    name: str,
    target: _native.Problem | _native.Solution,
    options: Mapping[str, object],
    *,
    start: _native.Solution | None = None,
    threads: int | None = None,
    progress: Progress = False,
    keeps_rows: bool = False,
    words: list[str] | None = None,
) -> _native.Reply:
    """Runs a command with these options, and warns where it would end with status 3."""
    line = list(words or [])
    for option, given in {**options, "quiet": progress is False}.items():
        flag = f"--{option.replace('_', '-')}"
        if given is True:
            line.append(flag)
        elif given is not None and given is not False:
            is_whole = isinstance(given, float) and given.is_integer() and abs(given) < 2**53
            text = os.fspath(given) if isinstance(given, os.PathLike) else str(given)
            line.append(f"{flag}={text.removesuffix('.0') if is_whole else text}")
    reply = interruptible(
        lambda interrupt: _native.call(
            name,
            target,
            line,
            start=start,
            threads=threads,
            keeps_rows=keeps_rows,
            tell=listener(progress),
            interrupt=interrupt,
        ),
        has_partial_answer=name in ("solve", "sweep"),
    )
    if reply.shortfall:
        warnings.warn(reply.shortfall, AccuracyWarning, stacklevel=3)
    return reply
