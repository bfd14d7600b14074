"""A convolution's shapes as a plain function. One formula serves every rank and layout."""

from collections.abc import Sequence
from typing import TypeVar

from tvm import te, tirx

from kernelcheck.retuning.ir.nodes import Node
from kernelcheck.tilings.convolutions import Convolution, Geometry, geometry_of

BATCH_NORM_EPSILON = 1e-5

_Item = TypeVar("_Item")


def plain_convolution(convolution: Convolution) -> Node:
    shape = geometry_of(convolution)
    data = te.placeholder(tuple(convolution.data), convolution.dtype, "data")
    weight = te.placeholder(tuple(convolution.weight), convolution.dtype, "weight")
    output = _summed(_padded(data, shape), weight, shape, convolution.transposed)
    tensors = [data, weight]
    for step in convolution.fused:
        output = _followed_by(step, output, shape, tensors)
    return te.create_prim_func([*tensors, output])


def _arranged(
    shape: Geometry, batch: _Item, channel: _Item, places: Sequence[_Item]
) -> list[_Item]:
    return [batch, *places, channel] if shape.has_channels_last else [batch, channel, *places]


def _parted(shape: Geometry, indices: Sequence[Node]) -> tuple[Node, Node, Sequence[Node]]:
    if shape.has_channels_last:
        return indices[0], indices[-1], indices[1:-1]
    return indices[0], indices[1], indices[2:]


def _padded(data: Node, shape: Geometry) -> Node:
    def element(*indices: Node) -> Node:
        batch, channel, places = _parted(shape, indices)
        conditions, sources = [], []
        for place, window in zip(places, shape.windows, strict=True):
            offset = place - window.before
            conditions += [offset >= 0] * (window.before > 0)
            conditions += [offset <= (window.size - 1) * window.spacing] * (window.after > 0)
            conditions += [offset % window.spacing == 0] * (window.spacing > 1)
            sources.append(offset // window.spacing)
        value = data(*_arranged(shape, batch, channel, sources))
        zero = tirx.const(0, data.dtype)
        return tirx.if_then_else(tirx.all(*conditions), value, zero) if conditions else value

    sizes = [window.padded_size for window in shape.windows]
    return te.compute(_arranged(shape, shape.batch, shape.inputs, sizes), element, "data_padded")


def _summed(padded: Node, weight: Node, shape: Geometry, is_transposed: bool) -> Node:
    in_group, out_group = shape.inputs // shape.groups, shape.outputs // shape.groups
    letters = "zyx"[-len(shape.windows) :]
    channel = te.reduce_axis((0, in_group), "rc")
    pairs = zip(shape.windows, letters, strict=True)
    taps = [te.reduce_axis((0, window.taps), f"r{letter}") for window, letter in pairs]

    def element(*indices: Node) -> Node:
        batch, output, places = _parted(shape, indices)
        source = output // out_group * in_group + channel if shape.groups > 1 else channel
        moves = zip(places, taps, shape.windows, strict=True)
        reads = [place * window.stride + tap * window.dilation for place, tap, window in moves]
        whole, part, at = output, channel, taps
        if is_transposed:
            whole, part = source, output % out_group if shape.groups > 1 else output
            at = [window.taps - 1 - tap for window, tap in zip(shape.windows, taps, strict=True)]
        factor = weight(*at, part, whole) if shape.has_channels_last else weight(whole, part, *at)
        axes = [*taps, channel] if shape.has_channels_last else [channel, *taps]
        return te.sum(padded(*_arranged(shape, batch, source, reads)) * factor, axes)

    sizes = _arranged(shape, shape.batch, shape.outputs, [each.outputs for each in shape.windows])
    return te.compute(sizes, element, "conv", varargs_names=_arranged(shape, "n", "f", letters))


def _followed_by(step: str, before: Node, shape: Geometry, tensors: list[Node]) -> Node:
    """Adds to `tensors` those that the step takes."""

    def taken(name: str, indices: Sequence[Node], sizes: Sequence[Node]) -> Node:
        tensors.append(te.placeholder(sizes, before.dtype, name))
        return tensors[-1](*indices)

    def number(value: float) -> Node:
        return tirx.const(value, before.dtype)

    def element(*indices: Node) -> Node:
        value, by_channel = before(*indices), ([_parted(shape, indices)[1]], [shape.outputs])
        if step == "bias":
            return value + taken("bias", *by_channel)
        if step == "residual":
            return value + taken("residual", indices, before.shape)
        if step == "batch-norm":
            names = ("scale", "shift", "mean", "variance")
            scale, shift, mean, variance = (taken(name, *by_channel) for name in names)
            return (value - mean) / te.sqrt(variance + number(BATCH_NORM_EPSILON)) * scale + shift
        if step == "sigmoid":
            return te.sigmoid(value)
        positive = te.max(value, number(0))
        return te.min(positive, number(6)) if step == "relu6" else positive

    return te.compute(before.shape, element, f"after_{step.replace('-', '_')}")
