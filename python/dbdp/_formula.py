"""Symbolic values. What a Python function does to them is written down as a formula of a problem file."""

from __future__ import annotations

import inspect
import keyword
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, NoReturn, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ._errors import InputError

Operand: TypeAlias = "Formula | ArrayLike"

# How tightly the outermost operation of a formula binds.
SUM, PRODUCT, POWER, ATOM = range(4)

# The reader refuses far shorter ones. This stops a loop that doubles a formula before the memory is full.
LONGEST = 10**7

# The arrays that formulas have used while a problem is being stated, as entries of [define].
hoisted: ContextVar[dict[str, object]] = ContextVar("hoisted")


def _operator(symbol: str, level: int, *, reflected: bool = False) -> Callable[[Formula, Operand], Formula]:
    def method(self: Formula, other: Operand) -> Formula:
        return _binary(other, symbol, self, level) if reflected else _binary(self, symbol, other, level)

    return method


class Formula:
    """A symbolic scalar, field or sequence. Use arithmetic and NumPy's functions on it.

    `xk[0]` is the first coefficient, as everywhere in Python; a formula in a string calls it `xk[1]`.
    A comparison is 1 where it holds, and 0 elsewhere.
    """

    # pandas then leaves arithmetic with it to this class.
    __pandas_priority__ = 10_000

    def __init__(self, text: str, level: int = ATOM) -> None:
        if len(text) > LONGEST:
            raise InputError(f"a formula has grown beyond {LONGEST} characters; simplify it")
        self.text, self._level = text, level

    def __repr__(self) -> str:
        return f"Formula({self.text!r})"

    def _within(self, level: int) -> str:
        return self.text if self._level >= level else f"({self.text})"

    __add__, __radd__ = _operator(" + ", SUM), _operator(" + ", SUM, reflected=True)
    __sub__, __rsub__ = _operator(" - ", SUM), _operator(" - ", SUM, reflected=True)
    __mul__, __rmul__ = _operator(" * ", PRODUCT), _operator(" * ", PRODUCT, reflected=True)
    __truediv__, __rtruediv__ = _operator(" / ", PRODUCT), _operator(" / ", PRODUCT, reflected=True)
    __pow__, __rpow__ = _operator("^", POWER), _operator("^", POWER, reflected=True)
    __and__, __rand__ = __mul__, __rmul__

    def __or__(self, other: Operand) -> Formula:
        return _call("max", self, other)

    def __invert__(self) -> Formula:
        return 1 - self

    def __neg__(self) -> Formula:
        return Formula(f"-{self._within(POWER)}", PRODUCT)

    def __pos__(self) -> Formula:
        return self

    def __abs__(self) -> Formula:
        return _call("abs", self)

    def __ge__(self, other: Operand) -> Formula:
        return step(self - other)

    def __le__(self, other: Operand) -> Formula:
        return step(_lift(other) - self)

    def __gt__(self, other: Operand) -> Formula:
        return 1 - (self <= other)

    def __lt__(self, other: Operand) -> Formula:
        return 1 - (self >= other)

    def __eq__(self, other: Operand) -> Formula:  # type: ignore[override]
        return (self >= other) * (self <= other)

    def __ne__(self, other: Operand) -> Formula:  # type: ignore[override]
        return 1 - (self == other)

    def __matmul__(self, other: Operand) -> Formula:
        return _product(self, other)

    def __rmatmul__(self, other: Operand) -> Formula:
        return _product(other, self)

    def __getitem__(self, index: int) -> Formula:
        if not isinstance(index, int | np.integer) or index < 0:
            raise InputError(
                f"{self.text:.40}[{index!r}]: an index is a whole number from 0; "
                "for several modes, multiply by a mask such as (k <= 4)"
            )
        return Formula(f"{self._within(ATOM)}[{index + 1}]")

    def sum(self) -> Formula:
        """The sum of a sequence."""
        return _call("sum", self)

    def mean(self) -> Formula:
        """The mean of a sequence."""
        return _call("mean", self)

    def max(self) -> Formula:
        """The largest entry of a sequence, or value of a field."""
        return _call("max", self)

    def min(self) -> Formula:
        """The smallest."""
        return _call("min", self)

    def __bool__(self) -> NoReturn:
        raise InputError(
            f"a function cannot branch on `{self.text:.60}`, since it is called once, on symbolic values; "
            "for `if`, `max`, `min` and `and`, write np.where(a >= b, yes, no), np.maximum(a, b), "
            "np.minimum(a, b) and (a >= b) & (c >= d)"
        )

    def __float__(self) -> NoReturn:
        raise InputError(
            f"`{self.text:.60}` is symbolic, and no number; write np.sin for math.sin, and so on"
        )

    def __iter__(self) -> Iterator[Formula]:
        raise InputError(
            f"`{self.text:.60}` is symbolic, so no loop can run over it; write np.sum(xk) or xk[0]"
        )

    def __array__(self, dtype: object = None, copy: object = None) -> NoReturn:
        raise InputError(f"`{self.text:.60}` is symbolic, so no array can hold it; return a list of formulas")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Operand, **options: object) -> Formula:
        return _from_numpy(
            ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}", inputs, options
        )

    def __array_function__(
        self,
        function: Callable[..., object],
        types: object,
        inputs: tuple[Operand, ...],
        options: dict[str, object],
    ) -> Formula:
        return _from_numpy(function.__name__, inputs, options)


def _define(entry: object) -> Formula:
    entries = hoisted.get(None)
    if entries is None:
        raise InputError("an array can enter a formula only inside a function that is given to a Problem")
    name = f"array_{len(entries) + 1}"
    entries[name] = entry
    return Formula(name)


def _lift(value: Operand) -> Formula:
    if isinstance(value, Formula):
        return value
    if isinstance(value, list | tuple) and any(isinstance(entry, Formula) for entry in value):
        return _define(value)
    array = np.asarray(value, dtype=float)
    if array.ndim > 0:
        return _define(array)
    if not np.isfinite(array):
        raise InputError(f"a formula has the number {array}; every number must be finite")
    text = repr(float(array)).removesuffix(".0")
    return Formula(text, PRODUCT if text.startswith("-") else ATOM)


def _binary(left: Operand, symbol: str, right: Operand, level: int) -> Formula:
    # Brackets keep Python's order of operations, and so its rounding.
    first = _lift(left)._within(ATOM if level == POWER else level)
    return Formula(f"{first}{symbol}{_lift(right)._within(level + 1)}", level)


def _call(name: str, *arguments: Operand) -> Formula:
    return Formula(f"{name}({', '.join(_lift(argument).text for argument in arguments)})")


def _product(left: Operand, right: Operand) -> Formula:
    if not isinstance(left, Formula) and np.ndim(left) == 2:
        return apply(left, right)
    if not isinstance(right, Formula) and np.ndim(right) == 2:
        return apply(np.transpose(right), left)
    return (_lift(left) * right).sum()


def _where(condition: Operand, yes: Operand, no: Operand) -> Formula:
    holds = _lift(condition)
    return holds * yes + (1 - holds) * no


def _clip(value: Operand, low: Operand | None, high: Operand | None) -> Formula:
    above = _lift(value) if low is None else _call("max", value, low)
    return above if high is None else _call("min", above, high)


def _named(name: str) -> Callable[..., Formula]:
    return lambda *arguments: _call(name, *arguments)


def _of_one(name: str) -> Callable[..., Formula]:
    return lambda a: _call(name, a)


NUMPY: dict[str, Callable[..., Formula]] = {
    **{
        name: _of_one(name)
        for name in ["sin", "cos", "exp", "log", "sqrt", "tanh", "sinh", "cosh", "sign", "erf"]
    },
    **{name: _of_one(name) for name in ["sum", "mean", "max", "min"]},
    "absolute": _of_one("abs"),
    "fabs": _of_one("abs"),
    "arctan": _of_one("atan"),
    "ndtr": _of_one("normal_cdf"),
    "maximum": _named("max"),
    "minimum": _named("min"),
    "add": lambda a, b: _lift(a) + b,
    "subtract": lambda a, b: _lift(a) - b,
    "multiply": lambda a, b: _lift(a) * b,
    "divide": lambda a, b: _lift(a) / b,
    "power": lambda a, b: _lift(a) ** b,
    "negative": lambda a: -a,
    "square": lambda a: a**2,
    "tan": lambda a: _call("sin", a) / _call("cos", a),
    "log1p": lambda a: _call("log", 1 + a),
    "expm1": lambda a: _call("exp", a) - 1,
    "hypot": lambda a, b: _call("sqrt", _lift(a) ** 2 + _lift(b) ** 2),
    "norm": lambda a: _call("sqrt", (a**2).sum()),
    "greater_equal": lambda a, b: _lift(a) >= b,
    "less_equal": lambda a, b: _lift(a) <= b,
    "greater": lambda a, b: _lift(a) > b,
    "less": lambda a, b: _lift(a) < b,
    "logical_and": lambda a, b: _lift(a) & b,
    "logical_or": lambda a, b: _lift(a) | b,
    "heaviside": lambda a, at_zero: (_lift(a) > 0) + (_lift(a) == 0) * at_zero,
    "matmul": _product,
    "dot": _product,
    "where": _where,
    "clip": _clip,
}


def _from_numpy(name: str, inputs: tuple[Operand, ...], options: dict[str, object]) -> Formula:
    if name not in NUMPY:
        raise InputError(f"np.{name} has no formula; those that have are {', '.join(sorted(NUMPY))}")
    if options:
        raise InputError(f"np.{name} takes no `{next(iter(options))}` in a formula; give only its operands")
    return NUMPY[name](*inputs)


def trace(function: Callable[..., Any]) -> object:
    """What a function gives when each parameter without a default is the variable of its name."""
    positional, named = [], {}
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.default is not parameter.empty or parameter.kind in (
            parameter.VAR_POSITIONAL,
            parameter.VAR_KEYWORD,
        ):
            continue
        # `lambda_` and `nonlocal_` stand for the names that Python keeps for itself.
        variable = Formula(name[:-1] if name.endswith("_") and keyword.iskeyword(name[:-1]) else name)
        if parameter.kind is parameter.POSITIONAL_ONLY:
            positional.append(variable)
        else:
            named[name] = variable
    return function(*positional, **named)


def integral(field: Operand) -> Formula:
    """The integral of a field over the domain."""
    return _call("integral", field)


def at(field: Operand, *position: Operand) -> Formula:
    """The value of a field at a point, with one position for each axis."""
    return _call("at", field, *position)


def diff(field: Operand, axis: int = 1) -> Formula:
    """The derivative of a field along `s1`, `s2` or `s3`."""
    return _call("diff", field, axis)


def project(field: Operand) -> Formula:
    """The sequence of a field's coefficients."""
    return _call("project", field)


def field(coefficients: Operand) -> Formula:
    """The field with these coefficients."""
    return _call("field", coefficients)


def measured(values: ArrayLike) -> Formula:
    """The field with these values on an even grid that includes both ends. A plain array is a sequence."""
    return _define({"values": np.asarray(values, dtype=float)})


def apply(operator: Operand, value: Operand) -> Formula:
    """A matrix, or a kernel from `define`, applied to a sequence or a field."""
    return _call("apply", operator, value)


def step(value: Operand) -> Formula:
    """1 where the value is at least 0, and 0 elsewhere."""
    return _call("step", value)


def erf(value: Operand) -> Formula:
    """The error function."""
    return _call("erf", value)


def normal_cdf(value: Operand) -> Formula:
    """The standard normal distribution function."""
    return _call("normal_cdf", value)


def w(component: Formula) -> Formula:
    """In a diffusion, the noise of a component."""
    return _call("w", component)


def z(component: Formula) -> Formula:
    """In the driver, a component's part of `zk`."""
    return _call("z", component)
