"""Find the workload that gives the numbers which a kernel gave.

The kernel ran with every buffer as large as its function's largest tensor. So each guess at
which parameter is which tensor is only another view of the same numbers.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import permutations, product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelcheck.retuning.patching.recovery.trials import Part, Values, shown_by, tail_at
from kernelcheck.tilings.epilogues import Outline, Parameter, Total
from kernelcheck.tilings.products import Computation, Product, Roles, Shape, broadcasts, products_of
from kernelcheck.tilings.workloads import Operand
from kernelcheck.vocabulary.errors import RepairError

_Array = NDArray[Any]

_POINTS = 400
_TOLERANCE = 1e-3  # Only to find it. The proof is stricter, and is over every output.


class Run(NamedTuple):
    inputs: list[_Array]
    output: _Array


def identify(outline: Outline, roles: Sequence[Roles], runs: Sequence[Run]) -> Computation:
    """Several can be equivalent, and any of those will do. Raises `RepairError` if none is sure."""
    written = int(np.count_nonzero(~np.isnan(runs[0].output)))
    for each in (r for r in roles if math.prod(r.operands.output) == written):
        samples = [_Sample(outline, run, each.operands.output) for run in runs]
        pairs = [(pair, [*_extras(outline, each, pair)]) for pair in _operand_pairs(outline)]
        for guess in products_of(each.operands):
            for pair, choices in pairs:
                left = choices
                for sample in samples:
                    left = sample.matching(guess, pair, left)
                if left:
                    return _if_shown(Computation(guess, outline, pair, left[0]), samples)
    raise RepairError("no convolution or matrix product of its shapes gives its numbers")


def _if_shown(computation: Computation, samples: Sequence["_Sample"]) -> Computation:
    shown = set().union(*(sample.parts_shown(computation) for sample in samples))
    # A tensor of one element cannot be read from the wrong place.
    placed = (Parameter(n) for n, shape in computation.extras.items() if math.prod(shape) > 1)
    if not shown >= {Total(), *placed}:
        hidden = "a tensor of its tail" if Total() in shown else "its sum"
        raise RepairError(f"no input was found that lets {hidden} show in its output")
    return computation


def _operand_pairs(outline: Outline) -> list[tuple[int, int]]:
    """The tail may read an operand too, as where a block's input is added to its output."""
    inputs = set(range(outline.parameter_count)) - {outline.output}
    pairs = permutations(sorted(inputs), 2)
    return [(one, other) for one, other in pairs if inputs - {one, other} <= {*outline.extras}]


def _extras(outline: Outline, roles: Roles, pair: tuple[int, int]) -> Iterator[dict[int, Shape]]:
    own = dict(zip(pair, roles.operands[:2], strict=True))
    others = [each for each in outline.extras if each not in own]
    if len(others) != len(roles.rest):
        return
    for order in dict.fromkeys(permutations(roles.rest)):
        shapes = dict(zip(others, order, strict=True)) | own
        options = [broadcasts(shapes[each], roles.operands.output) for each in outline.extras]
        for chosen in product(*options):
            yield dict(zip(outline.extras, chosen, strict=True))


class _Sample:
    """Some of one run's outputs."""

    def __init__(self, outline: Outline, run: Run, shape: Shape) -> None:
        self._tail, self._inputs = outline.tail, run.inputs
        output = run.output[: math.prod(shape)]
        chosen = np.random.default_rng(0).integers(output.size, size=_POINTS)
        chosen[:2] = 0, output.size - 1  # Where padding shows.
        # The largest first, since one that an activation has flattened matches most guesses.
        chosen = chosen[np.argsort(-np.abs(output[chosen]))]
        self._points = list(zip(*np.unravel_index(chosen, shape), strict=True))
        self._expected = output[chosen]
        self._tolerance = _TOLERANCE * float(np.abs(self._expected).max())

    def matching(
        self, guess: Product, pair: tuple[int, int], choices: list[dict[int, Shape]]
    ) -> list[dict[int, Shape]]:
        for point, expected in zip(self._points, self._expected, strict=True):
            if not choices:
                break
            total = self._total(guess, pair, point)
            results = (tail_at(self._tail, self._values(total, each, point)) for each in choices)
            errors = (abs(result - expected) for result in results)
            choices = [
                c for c, error in zip(choices, errors, strict=True) if error <= self._tolerance
            ]
        return choices

    def parts_shown(self, computation: Computation) -> set[Part]:
        guess, pair = computation.product, computation.operands
        points = np.random.default_rng(0).permutation(self._points)
        rows = [self._values(self._total(guess, pair, p), computation.extras, p) for p in points]
        return shown_by(
            self._tail, {part: np.array([row[part] for row in rows]) for part in rows[0]}
        )

    def _total(self, guess: Product, pair: tuple[int, int], point: Shape) -> Any:
        workload = guess.workload
        axes = [*point, *np.ix_(*(np.arange(axis.extent) for axis in workload.reduction))]
        data, weight = workload.operands
        left = _gathered(self._inputs[pair[0]], data, axes, guess.before)
        right = _gathered(self._inputs[pair[1]], weight, axes, (0,) * len(weight.dimensions))
        return np.sum(left * right, dtype=np.float64)

    def _values(self, total: Any, extras: Mapping[int, Shape], point: Shape) -> Values:
        places = {n: np.ravel_multi_index(point, shape, mode="clip") for n, shape in extras.items()}
        return {Total(): total, **{Parameter(n): self._inputs[n][at] for n, at in places.items()}}


def _gathered(values: _Array, operand: Operand, axes: Sequence[Any], before: Shape) -> Any:
    place, is_inside = 0, True
    for dimension, padding in zip(operand.dimensions, before, strict=True):
        index = dimension.position(axes) - padding
        is_inside = is_inside & (index >= 0) & (index < dimension.extent)
        place = place * dimension.extent + index
    return values[place * is_inside] * is_inside
