"""Read a function's workload and tiling out of its IR.

Both are found by evaluating index expressions and not by matching their form, so a schedule from
a template, from MetaSchedule or written by hand reads alike.
"""

from collections.abc import Sequence
from math import prod

import numpy as np
import tvm

from kernelcheck.retuning.exchange import Tensor
from kernelcheck.retuning.ir.nodes import Node, contains, evaluate, find_all, fixed_size
from kernelcheck.retuning.ir.stages import (
    Stage,
    find_stages,
    only_reduction,
    operand_loads,
    reduction_axes,
    spatial_axes,
)
from kernelcheck.retuning.tiling import TILED_AXES, Axis, Operand, Reach, Split, Tiling, Workload
from kernelcheck.vocabulary.errors import RepairError


def read_parameters(function: Node) -> tuple[Tensor, ...]:
    written = [stage.output for stage in find_stages(function)]
    if not all(isinstance(parameter.ty, tvm.tirx.BufferType) for parameter in function.params):
        raise RepairError(
            "it takes a scalar or a handle, and only functions of tensors are retiled"
        )
    return tuple(
        Tensor(tuple(map(fixed_size, buffer.shape)), str(buffer.dtype), contains(written, buffer))
        for buffer in function.params
    )


def read_workload(function: Node) -> Workload:
    block = only_reduction(find_stages(function)).block
    spatial, reduction = spatial_axes(block), reduction_axes(block)
    loads = operand_loads(block)
    if not spatial or len({load.source for load in loads}) != len(loads):
        raise RepairError("its reduction is not a sum over products of different tensors")
    batch, tiled = spatial[:-TILED_AXES], spatial[-TILED_AXES:]
    return Workload(
        batch=prod(_axis(axis).extent for axis in batch),
        spatial=tuple(map(_axis, tiled)),
        reduction=tuple(map(_axis, reduction)),
        operands=tuple(_operand(load, [*tiled, *reduction]) for load in loads),
    )


def _axis(axis: Node) -> Axis:
    return Axis(axis.var.name.removeprefix("v_"), fixed_size(axis.dom.extent))


def _operand(load: Node, axes: Sequence[Node]) -> Operand:
    return Operand(
        element_bytes=-(-load.source.dtype.bits * load.source.dtype.lanes // 8),
        dimensions=tuple(
            tuple(
                Reach(position, _distances(index, axis))
                for position, axis in enumerate(axes)
                if contains(find_all(index, tvm.ir.Var), axis.var)
            )
            for index in load.indices
        ),
    )


def _distances(index: Node, axis: Node) -> tuple[int, ...]:
    values = evaluate(index, {axis.var: np.arange(fixed_size(axis.dom.extent))})
    return tuple((np.maximum.accumulate(values) - np.minimum.accumulate(values)).tolist())


def read_tiling(function: Node) -> Tiling:
    stages = find_stages(function)
    stage = only_reduction(stages)
    axes = zip(stage.block.iter_vars, stage.realize.iter_values, strict=True)
    bindings = {axis.var: binding for axis, binding in axes}
    # The loops around a fetch make the rounds. Those inside it cover what is in shared memory.
    around_fetches = [loop for other in stages if other.fills_shared_memory for loop in other.loops]
    in_one_round = [loop for loop in stage.loops if not contains(around_fetches, loop)]
    return Tiling(
        spatial=tuple(
            _split(bindings[a.var], stage) for a in spatial_axes(stage.block)[-TILED_AXES:]
        ),
        reduction=tuple(_count(bindings[a.var], in_one_round) for a in reduction_axes(stage.block)),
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
    variables = find_all(binding, tvm.ir.Var)
    moving = [loop for loop in loops if contains(variables, loop.loop_var)]
    ranges = np.ix_(*(np.arange(fixed_size(loop.extent)) for loop in moving))
    values = {loop.loop_var: steps for loop, steps in zip(moving, ranges, strict=True)}
    return len(np.unique(evaluate(binding, values)))
