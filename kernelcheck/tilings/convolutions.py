"""A convolution, by its shapes."""

import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from kernelcheck.vocabulary.errors import UsageError

LAYOUTS = ("NCW", "NCHW", "NCDHW", "NWC", "NHWC", "NDHWC")
DTYPES = ("float32", "float16")
FUSIBLE = ("bias", "batch-norm", "residual", "relu", "relu6", "sigmoid")

_MAX_ELEMENTS = 2**31 - 1


@dataclass(frozen=True, kw_only=True)
class Convolution:
    """What `retune` can schedule with no IR. It raises `UsageError` if the shapes disagree.

    With channels first the weight is OIHW, and with channels last HWIO, where I is the channels of
    one group. For a transposed convolution O and I change places, and O is those of one group.
    """

    data: Sequence[int]
    weight: Sequence[int]
    stride: int | Sequence[int] = 1
    padding: int | Sequence[int] = 0
    """One for all sides, one for each axis, or those before each axis and then those after."""
    dilation: int | Sequence[int] = 1
    groups: int | None = None
    """By default as the shapes imply, or 1 if it is transposed."""
    layout: str | None = None
    """By default channels first."""
    dtype: str = "float32"
    transposed: bool = False
    output_padding: int | Sequence[int] = 0
    fused: Sequence[str] = ()
    """What follows it, in order. Each tensor that these take comes after the weight."""

    def __post_init__(self) -> None:
        geometry_of(self)


@dataclass(frozen=True)
class Window:
    """How the filter moves along one spatial axis."""

    size: int
    taps: int
    stride: int
    dilation: int
    before: int
    after: int
    spacing: int = 1
    """A transposed convolution is a plain one over its input spread out by this much."""

    @property
    def padded_size(self) -> int:
        return self.before + (self.size - 1) * self.spacing + 1 + self.after

    @property
    def outputs(self) -> int:
        return (self.padded_size - (self.taps - 1) * self.dilation - 1) // self.stride + 1


@dataclass(frozen=True)
class Geometry:
    """A convolution with its defaults filled in, whatever its layout."""

    batch: int
    inputs: int
    outputs: int
    groups: int
    windows: tuple[Window, ...]
    has_channels_last: bool


def geometry_of(convolution: Convolution) -> Geometry:
    data, weight = _numbers("data", convolution.data), _numbers("weight", convolution.weight)
    if len(data) not in (3, 4, 5) or len(weight) != len(data):
        raise UsageError("data and weight must both have 3, 4 or 5 dimensions")
    _check_names(convolution, len(data))
    has_channels_last = (convolution.layout or "").upper().endswith("C")
    if has_channels_last:
        (batch, *sizes, inputs), (*taps, in_group, whole) = data, weight
    else:
        (batch, inputs, *sizes), (whole, in_group, *taps) = data, weight
    groups, outputs = _channels(convolution, inputs, whole, in_group)
    windows = _windows(convolution, sizes, taps)
    elements = batch * max(inputs, outputs)
    for window in windows:
        if window.outputs < 1:
            raise UsageError("the output is empty: the filter is larger than the padded input")
        elements *= window.padded_size
    if elements > _MAX_ELEMENTS:
        raise UsageError(f"its tensors are too large: the limit is {_MAX_ELEMENTS:,} elements")
    return Geometry(batch, inputs, outputs, groups, windows, has_channels_last)


def _check_names(convolution: Convolution, rank: int) -> None:
    layouts = [layout for layout in LAYOUTS if len(layout) == rank]
    if convolution.layout is not None and convolution.layout.upper() not in layouts:
        raise UsageError(f"the layout of data with {rank} dimensions is {' or '.join(layouts)}")
    if convolution.dtype not in DTYPES:
        raise UsageError(f"the dtype is {' or '.join(DTYPES)}, not {convolution.dtype!r}")
    if isinstance(convolution.fused, str):
        raise UsageError(f"fused is a list of steps, such as [{convolution.fused!r}]")
    for step in convolution.fused:
        if step not in FUSIBLE:
            raise UsageError(f"{step!r} cannot be fused; these can: {', '.join(FUSIBLE)}")


def _channels(convolution: Convolution, inputs: int, whole: int, in_group: int) -> tuple[int, int]:
    """The number of groups, and of output channels."""
    implied = 1 if convolution.transposed else max(inputs // in_group, 1)
    (groups,) = _numbers("groups", implied if convolution.groups is None else convolution.groups)
    taken, outputs = in_group * groups, whole
    if convolution.transposed:
        taken, outputs = outputs, taken
    if taken != inputs:
        raise UsageError(f"the data has {inputs} channels, but the weight takes {taken}")
    if whole % groups:
        raise UsageError(f"the weight's {whole} channels do not divide into {groups} groups")
    return groups, outputs


def _windows(convolution: Convolution, sizes: list[int], taps: list[int]) -> tuple[Window, ...]:
    rank = len(sizes)
    strides = _for_each_axis("stride", convolution.stride, [rank])
    dilations = _for_each_axis("dilation", convolution.dilation, [rank])
    pads = _for_each_axis("padding", convolution.padding, [rank, 2 * rank], least=0)
    extras = _for_each_axis("output padding", convolution.output_padding, [rank], least=0)
    if any(extras) and not convolution.transposed:
        raise UsageError("only a transposed convolution has output padding")
    plain = map(Window, sizes, taps, strides, dilations, pads[:rank], pads[-rank:])
    return tuple(map(_transposed, plain, extras) if convolution.transposed else plain)


def _transposed(window: Window, output_padding: int) -> Window:
    reach = (window.taps - 1) * window.dilation
    before, after = reach - window.before, reach - window.after + output_padding
    return Window(window.size, window.taps, 1, window.dilation, before, after, window.stride)


def _for_each_axis(
    name: str, given: int | Sequence[int], counts: list[int], least: int = 1
) -> list[int]:
    numbers = _numbers(name, given, least)
    if len(numbers) not in (1, *counts):
        allowed = " or ".join(map(str, dict.fromkeys([1, *counts])))
        raise UsageError(f"{name} takes {allowed} numbers here, not {len(numbers)}")
    return numbers * counts[0] if len(numbers) == 1 else numbers


def _numbers(name: str, given: int | Sequence[int], least: int = 1) -> list[int]:
    try:
        numbers = list(map(operator.index, given if isinstance(given, Iterable) else [given]))
    except TypeError:
        raise UsageError(f"{name} takes whole numbers, not {given!r}") from None
    if any(number < least for number in numbers):
        raise UsageError(f"{name} takes numbers of at least {least}, not {given!r}")
    return numbers
