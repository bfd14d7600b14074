"""Random convolutions, and what NumPy makes of them."""

from itertools import product

import numpy as np

from kernelcheck import Convolution

KINDS = ("direct", "depthwise", "grouped", "transposed")


def random_convolution(random, kind, rank, channels_last):
    def each_axis(*options):
        return [random.choice(options) for _ in range(rank)]

    groups = {"depthwise": random.choice((5, 8, 12)), "grouped": random.choice((2, 3))}.get(kind, 1)
    groups = random.choice((1, 2)) if kind == "transposed" else groups
    in_group = 1 if kind == "depthwise" else random.choice((3, 4, 7, 8))
    out_group = random.choice((1, 2) if kind == "depthwise" else (4, 5, 8))
    sizes = each_axis(*{1: (37, 64, 101), 2: (11, 13, 16, 17), 3: (7, 8, 9)}[rank])
    taps, batch = each_axis(1, 2, 3, 3), random.choice((1, 1, 2, 3))
    whole, part = (in_group, out_group) if kind == "transposed" else (out_group, in_group)
    whole, channels, letters = whole * groups, in_group * groups, "DHW"[-rank:]
    stride = each_axis(1, 1, 2, 3)
    return Convolution(
        data=[batch, *sizes, channels] if channels_last else [batch, channels, *sizes],
        weight=[*taps, part, whole] if channels_last else [whole, part, *taps],
        layout=f"N{letters}C" if channels_last else f"NC{letters}",
        stride=stride,
        padding=each_axis(0, 1, 2) + each_axis(0, 1),
        dilation=each_axis(1, 1, 2),
        groups=groups,
        dtype=random.choice(("float32", "float32", "float16")),
        transposed=kind == "transposed",
        output_padding=[random.randrange(n) for n in stride] if kind == "transposed" else 0,
        fused=random.choice(
            ([], ["bias", "relu"], ["batch-norm", "residual", "relu6"], ["bias", "sigmoid"])
        ),
    )


def by_numpy(convolution, data, weight, *extras):
    """For one from `random_convolution`. A transposed one scatters, as its definition does."""
    is_last = convolution.layout.endswith("C")
    if is_last:
        data, weight = np.moveaxis(data, -1, 1), np.moveaxis(weight, (-1, -2), (0, 1))
    one_group = _scattered if convolution.transposed else _gathered
    parts = zip(
        np.split(data, convolution.groups, 1), np.split(weight, convolution.groups), strict=True
    )
    result = np.concatenate([one_group(convolution, *part) for part in parts], axis=1)
    result = np.moveaxis(result, 1, -1) if is_last else result
    by_channel = (-1,) if is_last else (-1, *[1] * (data.ndim - 2))
    extras = (each.reshape(by_channel) if each.ndim == 1 else each for each in extras)
    for step in convolution.fused:
        if step in ("bias", "residual"):
            result = result + next(extras)
        elif step == "batch-norm":
            scale, shift, mean, variance = (next(extras) for _ in range(4))
            result = (result - mean) / np.sqrt(variance + 1e-5) * scale + shift
        elif step == "sigmoid":
            result = 1 / (1 + np.exp(-result))
        else:
            result = result.clip(0, 6 if step == "relu6" else None)
    return result


def _windows(convolution, weight, sizes):
    for tap in product(*map(range, weight.shape[2:])):
        steps = zip(tap, convolution.dilation, convolution.stride, sizes, strict=True)
        yield (
            (..., *(slice(t * d, t * d + (n - 1) * s + 1, s) for t, d, s, n in steps)),
            weight[..., *tap],
        )


def _reaches(convolution, weight):
    return (np.array(weight.shape[2:]) - 1) * convolution.dilation + 1


def _gathered(convolution, data, weight):
    padded = np.pad(data, [(0, 0), (0, 0), *np.reshape(convolution.padding, (2, -1)).T])
    sizes = (padded.shape[2:] - _reaches(convolution, weight)) // convolution.stride + 1
    windows = _windows(convolution, weight, sizes)
    return sum(np.einsum("ni...,oi->no...", padded[at], tap) for at, tap in windows)


def _scattered(convolution, data, weight):
    sizes = (np.array(data.shape[2:]) - 1) * convolution.stride + _reaches(convolution, weight)
    full = np.zeros([len(data), weight.shape[1], *(sizes + convolution.output_padding)])
    for at, tap in _windows(convolution, weight, data.shape[2:]):
        full[at] += np.einsum("ni...,io->no...", data, tap)
    cuts = zip(*np.reshape(convolution.padding, (2, -1)), full.shape[2:], strict=True)
    return full[..., *(slice(before, size - after) for before, after, size in cuts)]
