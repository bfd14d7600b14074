"""Undo a schedule: every stage gets fresh loops over its whole domain, in global memory."""

import re

import tvm
from tvm import s_tir, tirx

from kernelcheck.retuning.ir.nodes import Node, constant, contains, fixed_size, substitute
from kernelcheck.retuning.ir.stages import Stage, find_stages
from kernelcheck.vocabulary.errors import RepairError

_SCOPE_SUFFIX = re.compile(r"(?:[_.](?:shared|dyn|local))+$")


def unschedule(function: Node) -> Node:
    stages = find_stages(function)
    parameters = list(function.params)
    intermediates = {
        stage.output: _in_global_memory(stage.output)
        for stage in stages
        if not contains(parameters, stage.output)
    }
    nests = [_with_fresh_loops(substitute(block, intermediates)) for block in _whole_blocks(stages)]
    body = nests[0] if len(nests) == 1 else tirx.SeqStmt(nests)
    root = s_tir.SBlock([], [], [], "root", body, alloc_buffers=list(intermediates.values()))
    return function.with_body(s_tir.SBlockRealize([], True, root))


def has_guards(function: Node) -> bool:
    """Whether a `T.where` that `unschedule` drops might have mattered.

    Most only trim a split that does not divide its axis, which fresh loops make needless. Those
    on a cooperative fetch always do. For the others, only running the original can tell.
    """
    return any(
        constant(stage.realize.predicate) != 1 and not stage.fills_shared_memory
        for stage in find_stages(function)
    )


def _in_global_memory(buffer: Node) -> Node:
    name = _SCOPE_SUFFIX.sub("", buffer.name)
    return tirx.decl_buffer(buffer.shape, buffer.dtype, name, layout=None)


def _whole_blocks(stages: list[Stage]) -> list[Node]:
    """One block for each buffer: `decompose_reduction` splits a reduction's start from its sum."""
    writers: dict[Node, list[Stage]] = {}
    for stage in stages:
        # Popped first, so that the order is that of each buffer's last writer.
        writers[stage.output] = [*writers.pop(stage.output, []), stage]
    return [_merged(group, f"stage_{number}") for number, group in enumerate(writers.values())]


def _merged(writers: list[Stage], name: str) -> Node:
    *earlier, last = writers
    block, init = last.block, last.block.init
    if earlier:
        if len(earlier) > 1 or earlier[0].is_reduction or not last.is_reduction or init is not None:
            raise RepairError(f"it writes {last.output.name} in {len(writers)} separate steps")
        start = earlier[0].block.body
        in_last_terms = dict(zip(start.indices, block.body.indices, strict=True))
        init = tirx.BufferStore(
            last.output, substitute(start.value, in_last_terms), block.body.indices
        )
    reads = [region for region in block.reads if not region.source.same_as(last.output)]
    return s_tir.SBlock(block.iter_vars, reads, block.writes, name, block.body, init)


def _with_fresh_loops(block: Node) -> Node:
    counters = [
        tvm.ir.Var(axis.var.name.removeprefix("v_"), axis.var.ty) for axis in block.iter_vars
    ]
    nest = s_tir.SBlockRealize(counters, True, block)
    for counter, axis in reversed(list(zip(counters, block.iter_vars, strict=True))):
        fixed_size(axis.dom.extent)
        nest = tirx.For(counter, axis.dom.min, axis.dom.extent, tirx.ForKind.SERIAL, nest)
    return nest
