"""Python values as the text of a problem file, so that a problem has one reader."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from ._errors import InputError
from ._formula import Formula, hoisted, trace


def key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else json.dumps(name, ensure_ascii=False)


def value(item: object, place: str) -> str:
    """One value, which messages call by this place."""
    match item:
        case Formula():
            return value(item.text, place)
        case str() | os.PathLike():
            return json.dumps(os.fspath(item), ensure_ascii=False)
        case bool():
            return str(item).lower()
        case np.generic():
            return value(item.item(), place)
        case int() | float():
            return repr(item)
        case Mapping():
            return f"{{ {', '.join(entries(item, place))} }}"
        case list() | tuple() | range():
            return f"[{', '.join(value(entry, place) for entry in item)}]"
        case _ if hasattr(item, "__array__"):
            array = np.asarray(item)
            return (
                str(array.tolist())
                if array.dtype.kind in "iu" or array.dtype == float
                else value(array.tolist(), place)
            )
        case _ if callable(item):
            try:
                return value(trace(item), place)
            except InputError as error:
                error.args = (f"in `{place}`: {error}",)
                raise
    raise InputError(
        f"`{place}` is {item!r:.60}; give a number, a string, an array, a list, a dict or a function"
    )


def entries(table: Mapping[str, Any], place: str) -> list[str]:
    """The lines of a table. What is None is left out."""
    given = {name: item for name, item in table.items() if item is not None}
    return [f"{key(name)} = {value(item, f'{place}.{name}')}" for name, item in given.items()]


@contextmanager
def arrays(text: str = "") -> Iterator[list[str]]:
    """Collects the lines of [define] for the arrays that formulas use, under names that `text` has not."""
    taken = max(map(int, re.findall(r"\barray_(\d+)", text)), default=0)
    found: dict[str, Any] = {f"array_{count + 1}": None for count in range(taken)}
    token, lines = hoisted.set(found), list[str]()
    try:
        yield lines
        lines += entries(dict(found), "define")
    finally:
        hoisted.reset(token)


def document(tables: Mapping[str, Any]) -> str:
    """A whole problem file."""
    for name, table in tables.items():
        if not isinstance(table, Mapping | None):
            raise InputError(f"`{name}` is not a table; give dicts, as in dynamics={{'horizon': 1}}")
    with arrays() as defined:
        lines = {name: entries(table, name) for name, table in tables.items() if table is not None}
    if defined:
        lines["define"] = lines.get("define", []) + defined
    return "\n".join("\n".join([f"[{key(name)}]", *own, ""]) for name, own in lines.items())


def assignments(changes: Mapping[str, Any], text: str) -> list[str]:
    """The overrides of `--set`, for a problem that this text states so far."""
    with arrays(text) as defined:
        own = [f"{place}={value(item, place)}" for place, item in changes.items()]
    return [f"define.{line}" for line in defined] + own
