"""Undo a schedule: every stage gets fresh loops over its whole domain, in global memory."""

import re
from collections.abc import Iterator
from functools import reduce

import tvm
from tvm import s_tir, tirx

from kernelcheck.retuning.ir.guards import conditions_of
from kernelcheck.retuning.ir.nodes import (
    Node,
    contains,
    find_all,
    in_global_memory,
    substitute,
    variables,
)
from kernelcheck.retuning.ir.stages import Stage, find_stages

_SCOPE_SUFFIX = re.compile(r"(?:[_.](?:shared|dyn|local))+$")


def unschedule(function: Node) -> Node:
    stages = find_stages(function)
    intermediates = {
        buffer: in_global_memory(buffer, _SCOPE_SUFFIX.sub("", buffer.name))
        for stage in stages
        for buffer in stage.outputs
        if not contains(function.params, buffer)
    }
    blocks = (
        _plain_block(
            stage, init, f"stage_{number}", is_intermediate=stage.outputs[0] in intermediates
        )
        for number, (stage, init) in enumerate(_with_their_starts(stages))
    )
    nests = [_with_fresh_loops(substitute(block, intermediates)) for block in blocks]
    body = nests[0] if len(nests) == 1 else tirx.SeqStmt(nests)
    root = s_tir.SBlock([], [], [], "root", body, alloc_buffers=list(intermediates.values()))
    return function.with_body(s_tir.SBlockRealize([], True, root))


def _with_their_starts(stages: list[Stage]) -> Iterator[tuple[Stage, Node | None]]:
    """`decompose_reduction` makes a reduction's start a stage of its own. This puts it back."""
    starts: dict[Stage, Stage] = {}
    last_writers: dict[frozenset[Node], Stage] = {}
    for stage in stages:
        earlier = last_writers.get(frozenset(stage.outputs))
        if stage.is_reduction and stage.block.init is None and earlier and not earlier.is_reduction:
            starts[stage] = earlier
        last_writers[frozenset(stage.outputs)] = stage
    for stage in stages:
        if stage in starts:
            yield stage, _in_terms_of(stage, starts[stage])
        elif stage.outputs and stage not in starts.values():
            yield stage, stage.block.init


def _in_terms_of(update: Stage, start: Stage) -> Node:
    places = {s.buffer: s.indices for s in find_all(update.block.body, tirx.BufferStore)}
    stores = []
    for store in find_all(start.block.body, tirx.BufferStore):
        indices = places[store.buffer]
        value = substitute(store.value, dict(zip(store.indices, indices, strict=True)))
        stores.append(tirx.BufferStore(store.buffer, value, indices))
    return stores[0] if len(stores) == 1 else tirx.SeqStmt(stores)


def _plain_block(stage: Stage, init: Node | None, name: str, is_intermediate: bool) -> Node:
    block, axes, conditions = stage.block, list(stage.block.iter_vars), conditions_of(stage)
    if not stage.is_reduction:  # Or totals that take no term would lose their start as well.
        axes, conditions = _clipped(axes, conditions)
    body = _guarded(block.body, conditions, is_intermediate and not stage.is_reduction)
    reads = [r for r in block.reads if init is None or not contains(stage.outputs, r.source)]
    return s_tir.SBlock(axes, reads, block.writes, name, body, init, block.alloc_buffers)


def _clipped(axes: list[Node], conditions: list[Node]) -> tuple[list[Node], list[Node]]:
    """dlight pads a domain to whole tiles, and stores only the part that is real."""
    by_variable, remaining = {axis.var: axis for axis in axes}, []
    for condition in conditions:
        is_bound = isinstance(condition, tirx.LT) and condition.a in by_variable
        if is_bound and not any(each in by_variable for each in variables(condition.b)):
            axis = by_variable[condition.a]
            domain = tvm.ir.Range(axis.dom.min, condition.b)
            by_variable[axis.var] = tirx.IterVar(domain, axis.var, axis.iter_type)
        else:
            remaining.append(condition)
    return list(by_variable.values()), remaining


def _guarded(body: Node, conditions: list[Node], may_write_anyway: bool) -> Node:
    if not conditions:
        return body
    condition = reduce(tirx.And, conditions)
    if may_write_anyway and isinstance(body, tirx.BufferStore):
        # What was skipped is never read, and a single store can still be inlined.
        value = tirx.if_then_else(condition, body.value, tirx.const(0, body.value.ty.dtype))
        return tirx.BufferStore(body.buffer, value, body.indices)
    return tirx.IfThenElse(condition, body, None)


def _with_fresh_loops(block: Node) -> Node:
    counters = [
        tvm.ir.Var(axis.var.name.removeprefix("v_"), axis.var.ty) for axis in block.iter_vars
    ]
    nest = s_tir.SBlockRealize(counters, True, block)
    for counter, axis in reversed(list(zip(counters, block.iter_vars, strict=True))):
        nest = tirx.For(counter, axis.dom.min, axis.dom.extent, tirx.ForKind.SERIAL, nest)
    return nest
