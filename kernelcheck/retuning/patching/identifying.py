"""Find the workload that gives the numbers which a kernel gave.

The kernel ran once, with every buffer as large as its function's largest tensor. So each guess at
which parameter is which tensor is only another view of the same numbers.
"""

import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, permutations, product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelcheck.retuning.patching.products import Operands, Product, Shape, products_of
from kernelcheck.vocabulary.tails import Leaf, Outline, Parameter, Total, evaluate
from kernelcheck.vocabulary.tilings import Operand

_Array = NDArray[Any]

_POINTS = 48
_TOLERANCE = 1e-3  # Only to find it. The proof is stricter, and is over every output.
_OPERATORS: dict[str, Callable[..., Any]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": np.divide, "negate": operator.neg,
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "?": np.where,
    "max": np.maximum, "min": np.minimum, "fabs": np.abs, "exp": np.exp, "log": np.log,
    "pow": np.power, "sqrt": np.sqrt, "rsqrt": lambda x: 1 / np.sqrt(x), "tanh": np.tanh,
    "erf": np.vectorize(math.erf),
}  # fmt: skip


@dataclass(frozen=True)
class Roles:
    """Which shapes the sum takes, and those that are left for the tail."""

    operands: Operands
    rest: tuple[Shape, ...]


@dataclass(frozen=True)
class Computation:
    product: Product
    outline: Outline
    operands: tuple[int, int]
    """The positions of the data and the weight among the kernel's parameters."""
    extras: Mapping[int, Shape]
    """For each parameter that the tail reads, a shape that broadcasts to the output's."""


def possible_roles(shapes: Sequence[Shape], element_bytes: int) -> list[Roles]:
    """TVM passes the output last, and usually the data and the weight first."""
    order = [len(shapes) - 1, *range(len(shapes) - 1)]
    found: dict[Roles, None] = {}
    for output in order:
        for data, weight in permutations((n for n in range(len(shapes)) if n != output), 2):
            operands = Operands(shapes[data], shapes[weight], shapes[output], element_bytes)
            rest = [shape for n, shape in enumerate(shapes) if n not in (data, weight, output)]
            if all(_broadcasts(shape, operands.output) for shape in rest):
                found[Roles(operands, tuple(sorted(rest)))] = None
    return [roles for roles in found if next(products_of(roles.operands), None)]


def identify(
    outline: Outline, roles: Sequence[Roles], inputs: Sequence[_Array], result: _Array
) -> Computation | None:
    """Several can be equivalent. Any one of those will do."""
    written = int(np.count_nonzero(~np.isnan(result)))
    for each in (r for r in roles if math.prod(r.operands.output) == written):
        trial = _Trial(outline, inputs, result[:written].reshape(each.operands.output))
        pairs = [(pair, [*_extras(outline, each, pair)]) for pair in _operand_pairs(outline)]
        for guess in products_of(each.operands):
            for pair, choices in pairs:
                if (extras := trial.matching(guess, pair, choices)) is not None:
                    return Computation(guess, outline, pair, extras)
    return None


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
        options = [_broadcasts(shapes[each], roles.operands.output) for each in outline.extras]
        for chosen in product(*options):
            yield dict(zip(outline.extras, chosen, strict=True))


def _broadcasts(shape: Shape, output: Shape) -> list[Shape]:
    """Each way to lay its sizes along the output's axes, in order."""
    sizes = [size for size in shape if size != 1]
    return [
        tuple(size if axis in axes else 1 for axis, size in enumerate(output))
        for axes in combinations(range(len(output)), len(sizes))
        if [output[axis] for axis in axes] == sizes
    ]


class _Trial:
    def __init__(self, outline: Outline, inputs: Sequence[_Array], output: _Array) -> None:
        self._outline, self._inputs = outline, inputs
        # One that an activation has flattened would match nearly any guess.
        _, places, counts = np.unique(output, return_index=True, return_counts=True)
        telling = np.random.default_rng(0).permutation(places[counts == 1])[:_POINTS]
        chosen = [*telling, 0, output.size - 1]
        self._points = list(zip(*np.unravel_index(chosen, output.shape), strict=True))
        self._expected = output.ravel()[chosen]
        self._tolerance = _TOLERANCE * float(np.abs(self._expected).max())

    def matching(
        self, guess: Product, pair: tuple[int, int], choices: list[dict[int, Shape]]
    ) -> dict[int, Shape] | None:
        for point, expected in zip(self._points, self._expected, strict=True):
            if not choices:
                break
            total = self._total(guess, pair, point)
            choices = [
                extras
                for extras in choices
                if abs(self._tail(total, extras, point) - expected) <= self._tolerance
            ]
        return choices[0] if choices else None

    def _total(self, guess: Product, pair: tuple[int, int], point: Shape) -> float:
        workload = guess.workload
        axes = [*point, *np.ix_(*(np.arange(axis.extent) for axis in workload.reduction))]
        data, weight = workload.operands
        left = _gathered(self._inputs[pair[0]], data, axes, guess.before)
        right = _gathered(self._inputs[pair[1]], weight, axes, (0,) * len(weight.dimensions))
        return float(np.sum(left * right, dtype=np.float64))

    def _tail(self, total: float, extras: Mapping[int, Shape], point: Shape) -> float:
        def leaf(term: Leaf) -> Any:
            if isinstance(term, Parameter):
                place = np.ravel_multi_index(point, extras[term.position], mode="clip")
                return self._inputs[term.position][place]
            return total if isinstance(term, Total) else term

        with np.errstate(all="ignore"):
            return float(evaluate(self._outline.tail, leaf, _OPERATORS))


def _gathered(values: _Array, operand: Operand, axes: Sequence[Any], before: Shape) -> Any:
    place, is_inside = 0, True
    for dimension, padding in zip(operand.dimensions, before, strict=True):
        index = dimension.position(axes) - padding
        is_inside = is_inside & (index >= 0) & (index < dimension.extent)
        place = place * dimension.extent + index
    return values[place * is_inside] * is_inside
