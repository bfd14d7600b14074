"""Random convolutions and matrix products, each with a tiling that uses much shared memory."""

from math import prod

import tvm
from tvm import te, topi

from tests.builders import schedules

KINDS = ("direct", "depthwise", "dense", "nhwc", "matmul", "grouped")
TAILS = (
    *([], ["bias"], ["bias", "relu"], ["scale", "bias", "clip"], ["bias", "residual", "relu"]),
    *(["relu", "residual"], ["bias", "leaky"], ["norm", "relu"], ["bias", "swish"], ["far clip"]),
)


def _with_tail(output, steps, channel_axis, random):
    extras = []

    def extra(shape):
        # Names decide the order of a kernel's parameters.
        extras.append(te.placeholder(shape, output.dtype, f"p{random.randrange(10**6)}"))
        return extras[-1]

    def by_channel():
        return extra([output.shape[channel_axis], *[1] * (len(output.shape) - 1 - channel_axis)])

    actions = {
        "bias": lambda x: x + by_channel(),
        "scale": lambda x: x * by_channel(),
        "norm": lambda x: (x - by_channel()) / topi.sqrt(by_channel() + 1e-3) * by_channel(),
        "residual": lambda x: x + extra(x.shape),
        "relu": topi.nn.relu,
        "leaky": lambda x: topi.nn.leaky_relu(x, 0.1),
        "swish": lambda x: te.compute(x.shape, lambda *i: x(*i) * te.sigmoid(x(*i))),
        "clip": lambda x: topi.clip(x, 0, 6),
        "far clip": lambda x: topi.clip(x, -25, 25),
    }
    for step in steps:
        output = actions[step](output)
    return [*extras, output]


def _plain(random, kind):
    """Its tensors, and the axis of the output's channels."""
    dtype, pick = random.choice(("float32",) * 3 + ("float16",)), random.choice
    if kind in ("dense", "matmul"):
        rows, columns, depth = pick((64, 96, 200)), pick((64, 100, 256)), pick((256, 384, 1000))
        batch = [pick((1, 3))] * (kind == "matmul")
        is_transposed = kind == "dense" or pick((True, False))
        left = te.placeholder((*batch, rows, depth), dtype, "x")
        right = te.placeholder(
            (*batch, *(depth, columns)[:: -1 if is_transposed else 1]), dtype, "w"
        )
        if kind == "dense":
            return [left, right, topi.nn.dense(left, right)], 1
        return [left, right, topi.nn.batch_matmul(left, right, transpose_b=is_transposed)], 2

    batch, channels, sizes = (
        pick((1, 1, 2)),
        pick((32, 48, 64)),
        [pick((28, 32, 37, 56)) for _ in "yx"],
    )
    taps, outputs = pick(((1, 1), (3, 3), (3, 3), (5, 5), (1, 7))), pick((16, 32, 48))
    stride, dilation = pick((1, 1, 2, (2, 1))), pick((1, 1, 1, 2))
    padding = pick((0, 1, tuple(n // 2 for n in taps), (0, 0, 1, 1)))
    geometry = (stride, padding, dilation)
    if kind == "nhwc":
        data = te.placeholder((batch, *sizes, channels), dtype, "x")
        weight = te.placeholder((*taps, channels, outputs), dtype, "w")
        return [data, weight, topi.nn.conv2d_nhwc(data, weight, *geometry, dtype)], 3
    data = te.placeholder((batch, channels, *sizes), dtype, "x")
    if kind == "depthwise":
        weight = te.placeholder((channels, pick((1, 1, 2)), *taps), dtype, "w")
        return [data, weight, topi.nn.depthwise_conv2d_nchw(data, weight, *geometry)], 1
    groups = 2 if kind == "grouped" else 1
    weight = te.placeholder((outputs, channels // groups, *taps), dtype, "w")
    return [data, weight, topi.nn.group_conv2d_nchw(data, weight, *geometry, groups)], 1


def _divisor(random, extent, most):
    return random.choice([n for n in range(1, most + 1) if extent % n == 0][-3:])


def _split(random, extent, is_channels):
    if not is_channels and extent % 2 and extent > 8:
        return [1, 8, random.choice((1, 2))]  # It overhangs.
    threads = _divisor(random, extent, 16 if is_channels else 8)
    inner = _divisor(random, extent // threads, 4)
    return [_divisor(random, extent // threads // inner, 2), threads, inner]


def overflowing(random, kind, shared_bytes_of):
    """The plain function, and a schedule that needs from 17 to 200 KiB."""
    while True:
        (*operands, total), channel_axis = _plain(random, kind)
        tail = _with_tail(total, random.choice(TAILS), channel_axis, random)
        plain = te.create_prim_func([*operands, *tail])
        axes = range(kind != "dense", len(total.shape))
        splits = [_split(random, int(total.shape[n]), n == channel_axis) for n in axes]
        sums = [int(axis.dom.extent) for axis in total.op.reduce_axis]
        steps = [n if n <= 7 else _divisor(random, n, 256) for n in sums]
        if prod(s[1] for s in splits) > 256 or prod(s[0] * s[2] for s in splits) > 96:
            continue
        try:
            scheduled = schedules.tiled(plain, splits, steps, random.random() < 0.3)
        except tvm.s_tir.ScheduleError:
            continue
        if 17 << 10 <= shared_bytes_of(scheduled) <= 200 << 10:
            return plain, scheduled
