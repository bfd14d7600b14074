"""Read a function's workload and tiling out of its IR.

Both are found by evaluating index expressions and not by matching their form, so a schedule from
a template, from MetaSchedule or written by hand reads alike.
"""

from collections.abc import Sequence
from math import prod

import numpy as np

from kernelcheck.retuning.ir.nodes import (
    IrregularError,
    Node,
    contains,
    evaluate,
    fixed_size,
    variables,
)
from kernelcheck.retuning.ir.stages import (
    Stage,
    find_stages,
    is_contraction,
    is_shared,
    operand_loads,
    reduction_axes,
    spatial_axes,
)
from kernelcheck.tilings.workloads import Axis, Dimension, Operand, Reach, Split, Tiling, Workload

_MAX_POINTS = 1 << 24


def main_contraction(function: Node) -> Stage:
    """Of several, the one with the most work."""
    stages = [stage for stage in find_stages(function) if is_contraction(stage.block)]
    if not stages:
        raise IrregularError("it has no sum over products")
    return max(stages, key=lambda s: prod(fixed_size(a.dom.extent) for a in s.block.iter_vars))


def read_workload(plain: Node) -> Workload:
    block = main_contraction(plain).block
    spatial, reduction = spatial_axes(block), reduction_axes(block)
    return Workload(
        spatial=tuple(map(_axis, spatial)),
        reduction=tuple(map(_axis, reduction)),
        operands=tuple(_operand(load, [*spatial, *reduction]) for load in operand_loads(block)),
        output_element_bytes=_element_bytes(block.body.buffer),
    )


def _axis(axis: Node) -> Axis:
    return Axis(axis.var.name.removeprefix("v_"), fixed_size(axis.dom.extent))


def _element_bytes(buffer: Node) -> int:
    return int(-(-buffer.dtype.bits * buffer.dtype.lanes // 8))


def _operand(load: Node, axes: Sequence[Node]) -> Operand:
    dimensions = (
        Dimension(fixed_size(size), _reaches(index, axes))
        for size, index in zip(load.source.shape, load.indices, strict=True)
    )
    return Operand(load.source.name, _element_bytes(load.source), tuple(dimensions))


def _reaches(index: Node, axes: Sequence[Node]) -> tuple[Reach, ...]:
    used = variables(index)
    reaches = (_reach(index, a, n) for n, a in enumerate(axes) if contains(used, a.var))
    return tuple(filter(None, reaches))


def _reach(index: Node, axis: Node, position: int) -> Reach | None:
    steps = np.arange(fixed_size(axis.dom.extent))
    values = evaluate(index, {axis.var: steps})
    moves = np.abs(values - values[0])
    if not moves.any():
        return None
    divisor = int(np.flatnonzero(moves)[0])
    returns = np.flatnonzero(moves[::divisor] == 0)[1:]
    modulus = int(returns[0]) if returns.size else None
    step = int(moves[divisor])
    if not np.array_equal(moves, steps // divisor % (modulus or steps.size) * step):
        raise IrregularError(f"the index {index} does not move evenly")
    return Reach(position, step, divisor, modulus)


def read_tiling(scheduled: Node) -> Tiling:
    stage = main_contraction(scheduled)
    axes = zip(stage.block.iter_vars, stage.realize.iter_values, strict=True)
    bindings = {axis.var: binding for axis, binding in axes}
    # The loops around a fetch make the rounds. Those inside it cover what is in shared memory.
    fetches = (other for other in find_stages(scheduled) if other.fills_shared_memory)
    around_fetches = [loop.loop_var for fetch in fetches for loop in fetch.loops]
    in_one_round = [loop for loop in stage.loops if not contains(around_fetches, loop.loop_var)]
    loads = operand_loads(stage.block)
    tags = set(map(_thread_tag, stage.loops))
    return Tiling(
        spatial=tuple(_split(bindings[a.var], stage) for a in spatial_axes(stage.block)),
        reduction=tuple(_count(bindings[a.var], in_one_round) for a in reduction_axes(stage.block)),
        is_flat=not any(tag.endswith((".y", ".z")) for tag in tags),
        unshared=tuple(n for n, load in enumerate(loads) if not is_shared(load.source)),
    )


def _split(binding: Node, stage: Stage) -> Split:
    def loops_bound_to(prefix: str) -> list[Node]:
        return [loop for loop in stage.loops if _thread_tag(loop).startswith(prefix)]

    return Split(
        virtual_threads=_count(binding, loops_bound_to("vthread")),
        threads=_count(binding, loops_bound_to("threadIdx")),
        inner=_count(binding, loops_bound_to("serial")),
    )


def _thread_tag(loop: Node) -> str:
    return "serial" if loop.thread_binding is None else str(loop.thread_binding.thread_tag)


def _count(binding: Node, loops: Sequence[Node]) -> int:
    """How many values `binding` takes as `loops` run and all other loops stand still."""
    used = variables(binding)
    moving = [loop for loop in loops if contains(used, loop.loop_var)]
    extents = [fixed_size(loop.extent) for loop in moving]
    if prod(extents) > _MAX_POINTS:
        raise IrregularError("its loops are too long to follow")
    ranges = np.ix_(*map(np.arange, extents))
    values = {loop.loop_var: steps for loop, steps in zip(moving, ranges, strict=True)}
    return len(np.unique(evaluate(binding, values)))
