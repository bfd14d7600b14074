"""Every convolution and matrix product that three shapes allow, likeliest first."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from heapq import nsmallest
from itertools import combinations, permutations, product
from typing import NamedTuple, TypeVar

from kernelcheck.tilings.convolutions import Geometry, Window
from kernelcheck.tilings.epilogues import Outline
from kernelcheck.tilings.workloads import Axis, Dimension, Operand, Reach, Workload

Shape = tuple[int, ...]
_Item = TypeVar("_Item")

_MOST_WINDOWS = {1: 2000, 2: 120, 3: 24}  # For each axis, by the number of axes.
_MOST_STRIDE = 32
_MOST_DILATION = 64
_SPARE_PADDING = 8


class Operands(NamedTuple):
    data: Shape
    weight: Shape
    output: Shape
    element_bytes: int


@dataclass(frozen=True)
class Product:
    workload: Workload
    """With the operands' own extents. What lies outside the data is zero."""
    before: Shape
    """The padding ahead of each dimension of the data."""
    windows: tuple[Window, ...] = ()
    """Empty for a matrix product."""
    data_layout: str = ""
    weight_layout: str = ""


class _Layout(NamedTuple):
    data: str
    """In the letters N and C, with * for the spatial axes."""
    weight: str
    """In O, I and *. With M, it has a channel and a multiplier for each depthwise filter."""


_LAYOUTS = (
    *(_Layout("NC*", weight) for weight in ("OI*", "CM*")),
    *(_Layout("N*C", weight) for weight in ("*IO", "*CM", "O*I")),
)


def products_of(shapes: Operands) -> Iterator[Product]:
    yield from _matrix_products(shapes)
    if len(shapes.data) == len(shapes.weight) == len(shapes.output) in (3, 4, 5):
        for layout in _LAYOUTS:
            yield from _convolutions(shapes, layout)


def _matrix_products(shapes: Operands) -> Iterator[Product]:
    left, right, output, element_bytes = shapes
    if min(len(left), len(right)) < 2 or len(output) != max(len(left), len(right)):
        return
    row, column, depth = range(len(output) - 2, len(output) + 1)
    for left_axes, right_axes in product(
        [(row, depth), (depth, row)], [(column, depth), (depth, column)]
    ):
        extents = (*output, left[left_axes.index(depth) - 2])
        operands = [
            _matrix(name, shape, axes, extents, element_bytes)
            for name, shape, axes in (("data", left, left_axes), ("weight", right, right_axes))
        ]
        if operands[0] and operands[1]:
            names = [*(f"b{n}" for n in range(row)), "i", "j"]
            spatial, reduction = (*map(Axis, names, output),), (Axis("k", extents[-1]),)
            workload = Workload(spatial, reduction, (operands[0], operands[1]), element_bytes)
            yield Product(workload, (0,) * len(left))


def _matrix(
    name: str, shape: Shape, last_axes: tuple[int, int], extents: Shape, element_bytes: int
) -> Operand | None:
    batch_axes = range(len(extents) - 1 - len(shape), len(extents) - 3)
    dimensions = []
    for size, axis in zip(shape, (*batch_axes, *last_axes), strict=True):
        if size != extents[axis] and not (size == 1 and axis in batch_axes):
            return None
        dimensions.append(Dimension(size, (Reach(axis),) * (size > 1)))
    return Operand(name, element_bytes, tuple(dimensions))


def _parted(letters: str, shape: Shape) -> tuple[dict[str, int], Shape]:
    """The lettered sizes, and the spatial ones."""
    ahead, behind = letters.split("*")
    end = len(shape) - len(behind)
    sizes = (*shape[: len(ahead)], *shape[end:])
    return dict(zip(ahead + behind, sizes, strict=True)), shape[len(ahead) : end]


def _convolutions(shapes: Operands, layout: _Layout) -> Iterator[Product]:
    data, sizes = _parted(layout.data, shapes.data)
    weight, taps = _parted(layout.weight, shapes.weight)
    output, places = _parted(layout.data, shapes.output)
    if "M" in weight:
        # With a multiplier of 1 and channels first, it is the plain layout over again.
        if weight["C"] != data["C"] or (weight["M"] == 1 and layout.data == "NC*"):
            return
        weight = {"O": weight["C"] * weight["M"], "I": 1}
    if (output["N"], output["C"]) != (data["N"], weight["O"]):
        return
    groups, left_over = divmod(data["C"], weight["I"])
    if left_over or weight["O"] % groups:
        return
    most, is_last = _MOST_WINDOWS[len(sizes)], layout.data == "N*C"
    options = [
        nsmallest(most, _windows(*each), key=_oddness)
        for each in zip(sizes, taps, places, strict=True)
    ]
    for windows in sorted(product(*options), key=_oddness_together):
        geometry = Geometry(data["N"], data["C"], weight["O"], groups, windows, is_last)
        yield _convolution(shapes, layout, geometry)


def _windows(size: int, taps: int, outputs: int) -> Iterator[Window]:
    dilations = range(1, _MOST_DILATION + 1 if taps > 1 else 2)
    # Where there is one output, any stride that is long enough is as good as another.
    strides = range(1, _MOST_STRIDE + 1) if outputs > 1 else [max(size - taps + 1, 1)]
    for stride, dilation in product(strides, dilations):
        reach = (taps - 1) * dilation
        padding = (outputs - 1) * stride + reach + 1 - size
        for before in range(max(reach, _SPARE_PADDING) + 1):
            # A stride can leave the last few unread, so more padding there gives the same sums.
            afters = range(max(padding - before, 0), padding - before + stride)
            after = before if before in afters else afters.start
            if afters and after <= max(reach, _SPARE_PADDING):
                yield Window(size, taps, stride, dilation, before, after)


def _oddness(window: Window) -> float:
    is_same_size = window.before == (window.taps - 1) * window.dilation // 2
    lopsided = abs(window.before - window.after)
    return lopsided + (window.dilation - 1) / 8 + (window.before > 0 and not is_same_size) / 2


def _oddness_together(windows: Sequence[Window]) -> float:
    kinds = {(each.stride, each.dilation) for each in windows}
    return sum(map(_oddness, windows)) + len(kinds)


def _convolution(shapes: Operands, layout: _Layout, geometry: Geometry) -> Product:
    windows, is_last = geometry.windows, geometry.has_channels_last
    rank = len(windows)
    letters = "zyx"[-rank:]
    feature, first_place, channel = (rank + 1, 1, rank + 2) if is_last else (1, 2, rank + 2)
    in_group, out_group = geometry.inputs // geometry.groups, geometry.outputs // geometry.groups
    group = (Reach(feature, in_group, out_group),) * (geometry.groups > 1)
    places = [
        Dimension(w.size, (Reach(first_place + n, w.stride), Reach(channel + 1 + n, w.dilation)))
        for n, w in enumerate(windows)
    ]
    taps = [Dimension(w.taps, (Reach(channel + 1 + n),)) for n, w in enumerate(windows)]
    data = {
        "N": [Dimension(geometry.batch, (Reach(0),))],
        "C": [Dimension(geometry.inputs, (*group, Reach(channel)))],
        "*": places,
    }
    weight = {
        "O": [Dimension(geometry.outputs, (Reach(feature),))],
        "I": [Dimension(in_group, (Reach(channel),))],
        "*": taps,
    }
    # In memory, a channel and its multiplier are one output channel.
    weight_letters = layout.weight.replace("CM", "IO" if is_last else "OI")
    operands = (
        Operand("data", shapes.element_bytes, _arranged(layout.data, data)),
        Operand("weight", shapes.element_bytes, _arranged(weight_letters, weight)),
    )
    names = _arranged(layout.data, {"N": "n", "C": "f", "*": letters})
    tap_axes = (Axis(f"r{c}", w.taps) for c, w in zip(letters, windows, strict=True))
    sums = (Axis("rc", in_group), *tap_axes)
    workload = Workload((*map(Axis, names, shapes.output),), sums, operands, shapes.element_bytes)
    before = _arranged(layout.data, {"N": [0], "C": [0], "*": [w.before for w in windows]})
    return Product(workload, before, windows, layout.data, weight_letters)


def _arranged(letters: str, items: Mapping[str, Sequence[_Item]]) -> tuple[_Item, ...]:
    return tuple(item for letter in letters for item in items[letter])


@dataclass(frozen=True)
class Roles:
    """Which shapes the sum takes, and those that are left for the tail."""

    operands: Operands
    rest: tuple[Shape, ...]


def possible_roles(shapes: Sequence[Shape], element_bytes: int) -> list[Roles]:
    """TVM passes the output last, and usually the data and the weight first."""
    order = [len(shapes) - 1, *range(len(shapes) - 1)]
    found: dict[Roles, None] = {}
    for output in order:
        for data, weight in permutations((n for n in range(len(shapes)) if n != output), 2):
            operands = Operands(shapes[data], shapes[weight], shapes[output], element_bytes)
            rest = [shape for n, shape in enumerate(shapes) if n not in (data, weight, output)]
            if all(broadcasts(shape, operands.output) for shape in rest):
                found[Roles(operands, tuple(sorted(rest)))] = None
    return [roles for roles in found if next(products_of(roles.operands), None)]


def broadcasts(shape: Shape, output: Shape) -> list[Shape]:
    """Each way to lay its sizes along the output's axes, in order."""
    sizes = [size for size in shape if size != 1]
    return [
        tuple(size if axis in axes else 1 for axis, size in enumerate(output))
        for axes in combinations(range(len(output)), len(sizes))
        if [output[axis] for axis in axes] == sizes
    ]


@dataclass(frozen=True)
class Computation:
    """All that a built kernel was found to compute."""

    product: Product
    outline: Outline
    operands: tuple[int, int]
    """The positions of the data and the weight among the kernel's parameters."""
    extras: Mapping[int, Shape]
    """For each parameter that the tail reads, a shape that broadcasts to the output's."""
