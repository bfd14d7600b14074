"""Apply a tiling to a plain function: the direct schedule, with operands in shared memory."""

from collections.abc import Callable

import tvm

from kernelcheck.retuning.ir.analysis import main_contraction
from kernelcheck.retuning.ir.nodes import Node, constant, contains, find_all
from kernelcheck.retuning.ir.schedules.generic import (
    inline_what_can_be,
    loops_by_kind,
    stage_blocks,
)
from kernelcheck.retuning.ir.stages import operand_loads, reduction_axes
from kernelcheck.retuning.worker_messages import Recipe
from kernelcheck.tilings.workloads import Tiling

_Unroll = Callable[[Node], None]


def apply(schedule: Node, recipe: Recipe) -> None:
    tiling = recipe.tiling
    assert tiling
    unroll: _Unroll = schedule.unroll if recipe.unrolls else lambda _: None
    blocks, wanted = stage_blocks(schedule), main_contraction(schedule.mod["main"]).block
    total = next(block for block in blocks if schedule.get(block).same_as(wanted))
    buffers = [region.source for region in wanted.reads]
    fetches = [
        schedule.cache_read(total, [*map(load.source.same_as, buffers)].index(True), "shared")
        for number, load in enumerate(operand_loads(wanted))
        if number not in tiling.unshared
    ]
    inline_what_can_be(schedule, blocks)
    if (store := _epilogue(schedule, total)) is None:
        store = schedule.cache_write(total, 0, "local")
    else:
        schedule.set_scope(total, 0, "local")

    thread_loop, round_loops = _tile(schedule, total, tiling, unroll)
    depth = len(schedule.get_loops(store))
    schedule.reverse_compute_at(store, thread_loop, preserve_unit_loops=True)
    # An array that a loop indexes cannot stay in registers.
    for loop in schedule.get_loops(store)[-depth:]:
        if constant(schedule.get(loop).extent):
            unroll(loop)
    for fetch in fetches:
        _fetch_cooperatively(schedule, fetch, round_loops[-1], tiling)
    schedule.decompose_reduction(total, round_loops[0])


def _epilogue(schedule: Node, total: Node) -> Node | None:
    """The one stage that takes the totals, if it can do so straight from a thread's registers."""
    totals, consumers = schedule.get(total).body.buffer, schedule.get_consumers(total)
    if contains(schedule.mod["main"].params, totals) or len(consumers) != 1:
        return None
    block = schedule.get(consumers[0])
    if reduction_axes(block) or len(schedule.get_producers(consumers[0])) != 1:
        return None
    axes = {axis.var for axis in block.iter_vars if constant(axis.dom.extent) != 1}
    loads = [
        each for each in find_all(block.body, tvm.ir.TensorLoad) if each.source.same_as(totals)
    ]
    places = {
        tuple(i for i, size in zip(load.indices, totals.shape, strict=True) if constant(size) != 1)
        for load in loads
    }
    is_one_to_one = len(places) == 1 and all(len(p) == len(axes) and {*p} == axes for p in places)
    return consumers[0] if is_one_to_one else None


def _tile(schedule: Node, block: Node, tiling: Tiling, unroll: _Unroll) -> tuple[Node, list[Node]]:
    """Returns the innermost thread loop, and the loops over rounds of the reduction."""
    outputs, sums = loops_by_kind(schedule, block)
    spatial_parts = [
        schedule.split(loop, [None, *split])
        for loop, split in zip(outputs, tiling.spatial, strict=True)
    ]
    reduction_parts = [
        schedule.split(loop, [None, steps])
        for loop, steps in zip(sums, tiling.reduction, strict=True)
    ]
    blocks, virtual_threads, threads, inner = map(list, zip(*spatial_parts, strict=True))
    rounds, steps = map(list, zip(*reduction_parts, strict=True))
    schedule.reorder(*blocks, *virtual_threads, *threads, *rounds, *steps, *inner)
    for loop in inner:
        unroll(loop)
    _bind(schedule, blocks, "blockIdx", tiling.is_flat)
    _bind(schedule, virtual_threads, "vthread", is_flat=False)
    return _bind(schedule, threads, "threadIdx", tiling.is_flat), rounds


def _fetch_cooperatively(schedule: Node, fetch: Node, round_loop: Node, tiling: Tiling) -> None:
    rank = len(schedule.get(fetch).iter_vars)
    schedule.compute_at(fetch, round_loop, preserve_unit_loops=True)
    elements = schedule.fuse(*schedule.get_loops(fetch)[-rank:])
    _, *threads = schedule.split(elements, [None, *(split.threads for split in tiling.spatial)])
    _bind(schedule, threads, "threadIdx", tiling.is_flat)


def _bind(schedule: Node, loops: list[Node], kind: str, is_flat: bool) -> Node:
    """As `Tiling.as_xyz` deals them. Returns the innermost loop."""
    groups = [loops] if is_flat else [loops[-1:], loops[-2:-1], loops[:-2]]
    fused = [schedule.fuse(*group) for group in groups if group]
    for loop, axis in zip(fused, "xyz", strict=False):
        schedule.bind(loop, f"{kind}.{axis}")
    return fused[0]
