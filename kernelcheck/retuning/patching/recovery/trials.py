"""Inputs under which every part of a kernel shows in its output.

A mask of -1e9 can drown a sum, and a clip can hide a tensor. Any guess at what is hidden would then
match, so each part is given a size at which changing it moves the output well past any tolerance.
"""

import math
import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelcheck.tilings.epilogues import Outline, Parameter, Step, Tail, Total, evaluate, parts

Part = Total | Parameter
Values = Mapping[Part, NDArray[Any]]
Sizes = dict[Part, float]

_OPERATORS: dict[str, Callable[..., Any]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": np.divide, "negate": operator.neg,
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "?": np.where,
    "max": np.maximum, "min": np.minimum, "fabs": np.abs, "exp": np.exp, "log": np.log,
    "pow": np.power, "sqrt": np.sqrt, "rsqrt": lambda x: 1 / np.sqrt(x), "tanh": np.tanh,
    "erf": np.vectorize(math.erf),
}  # fmt: skip
_NEEDS_POSITIVES = {"/", "sqrt", "rsqrt", "log", "pow"}
_SIZES = [10.0**power for power in sorted(range(-12, 13), key=abs)]
_PLANNED_POINTS = 500
_MOST_TRIALS = 4
_PLAIN_CHANGE = 0.02  # Of the largest output, and so 200 times the proof's tolerance.
_AMPLE_SHARE, _LEAST_SHARE = 0.3, 0.03  # Of the outputs.


def tail_at(tail: Tail, values: Values) -> Any:
    with np.errstate(all="ignore"):
        return evaluate(
            tail, lambda leaf: leaf if isinstance(leaf, float) else values[leaf], _OPERATORS
        )


def shown_by(tail: Tail, values: Values) -> set[Part]:
    return {part for part, share in _influences(tail, values).items() if share >= _LEAST_SHARE}


def _influences(tail: Tail, values: Values) -> dict[Part, float]:
    """For each part, the share of outputs that plainly change if it is read from another place."""
    outputs = tail_at(tail, values)
    if not np.all(np.abs(outputs) < np.finfo(np.float32).max):
        return dict.fromkeys(values, 0.0)
    others = {part: tail_at(tail, {**values, part: np.roll(values[part], 1)}) for part in values}
    least = _PLAIN_CHANGE * np.abs(outputs).max()
    return {part: float(np.mean(np.abs(other - outputs) > least)) for part, other in others.items()}


def planned_sizes(outline: Outline) -> Iterator[Sizes]:
    """One for each run that is needed. Nothing is run to find them."""
    generator = np.random.default_rng(0)
    units: dict[Part, NDArray[Any]] = {Total(): generator.normal(size=_PLANNED_POINTS)}
    for position in outline.extras:
        units[Parameter(position)] = generator.uniform(*_extra_range(outline), _PLANNED_POINTS)

    def influences(sizes: Sizes) -> dict[Part, float]:
        return _influences(outline.tail, {part: units[part] * sizes[part] for part in units})

    def merit(sizes: Sizes) -> float:
        found = influences(sizes)
        return round(sum(min(found[part], _AMPLE_SHARE) for part in hidden), 6)

    hidden = list(units)
    for _ in range(_MOST_TRIALS):
        sizes = dict.fromkeys(units, 1.0)
        for part in [*hidden, *units]:
            sizes = max([sizes, *(sizes | {part: size} for size in _SIZES)], key=merit)
        yield sizes
        left = [part for part in hidden if influences(sizes)[part] < _AMPLE_SHARE / 2]
        if not left or left == hidden:
            return
        hidden = left


def random_inputs(outline: Outline, sizes: Sizes, terms: int, length: int) -> list[NDArray[Any]]:
    """`terms` is about how many products a sum has."""
    generator = np.random.default_rng(0)
    factor = (9 * sizes[Total()] ** 2 / terms) ** 0.25
    arrays = [
        generator.uniform(*_extra_range(outline), length) * sizes[Parameter(position)]
        if position in outline.extras
        else generator.uniform(-factor, factor, length)
        for position in range(outline.parameter_count)
    ]
    arrays[outline.output].fill(np.nan)  # What is still NaN afterwards was not written.
    return [each.astype(np.float32) for each in arrays]


def _extra_range(outline: Outline) -> tuple[float, float]:
    operators = {each.operator for each in parts(outline.tail) if isinstance(each, Step)}
    return (0.5, 1.5) if operators & _NEEDS_POSITIVES else (-1.0, 1.0)
