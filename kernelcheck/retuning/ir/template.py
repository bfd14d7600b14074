"""Apply a tiling to a plain function: the direct schedule, with operands in shared memory."""

import tvm
from tvm import s_tir

from kernelcheck.retuning.ir.nodes import Node, contains
from kernelcheck.retuning.ir.stages import Stage, find_stages, only_reduction, reduction_axes
from kernelcheck.retuning.tiling import Tiling
from kernelcheck.vocabulary.errors import RepairError


def apply_tiling(plain: Node, tiling: Tiling) -> Node:
    stages = find_stages(plain)
    reduction = only_reduction(stages)
    outputs = [stage for stage in stages if contains(list(plain.params), stage.output)]
    if len(outputs) != 1:
        raise RepairError(f"it has {len(outputs)} outputs, and only functions with one are retiled")

    schedule = s_tir.Schedule(tvm.IRModule({"main": plain}))
    blocks = {stage: schedule.get_sblock(stage.block.name_hint) for stage in stages}
    total = blocks[reduction]
    fetches = [schedule.cache_read(total, i, "shared") for i in range(len(reduction.block.reads))]
    # Padding folds into the fetches, and bias and activation into the final store.
    for stage in reversed(stages):
        if stage not in (reduction, outputs[0]):
            schedule.compute_inline(blocks[stage])
    if outputs[0] is reduction:
        store = schedule.cache_write(total, 0, "local")
    else:
        store = blocks[outputs[0]]
        schedule.set_scope(total, 0, "local")

    thread_loop, round_loops = _tile(schedule, total, reduction, tiling)
    schedule.reverse_compute_at(store, thread_loop, preserve_unit_loops=True)
    for fetch in fetches:
        _fetch_cooperatively(schedule, fetch, round_loops[-1], tiling)
    schedule.decompose_reduction(total, round_loops[0])
    # Or TVM's default schedules would try to tile it again.
    return schedule.mod["main"].with_attr("tirx.is_scheduled", True)


def _tile(schedule: Node, block: Node, stage: Stage, tiling: Tiling) -> tuple[Node, list[Node]]:
    """Returns the innermost thread loop, and the loops over rounds of the reduction."""
    summed = reduction_axes(stage.block)
    loops = list(zip(stage.block.iter_vars, schedule.get_loops(block), strict=True))
    outputs = [loop for axis, loop in loops if not contains(summed, axis)]
    batch, tiled = outputs[: -len(tiling.spatial)], outputs[-len(tiling.spatial) :]

    spatial_parts = [
        schedule.split(loop, [None, split.virtual_threads, split.threads, split.inner])
        for loop, split in zip(tiled, tiling.spatial, strict=True)
    ]
    sums = [loop for axis, loop in loops if contains(summed, axis)]
    reduction_parts = [
        schedule.split(loop, [None, inner])
        for loop, inner in zip(sums, tiling.reduction, strict=True)
    ]
    blocks, virtual_threads, threads, inner = map(list, zip(*spatial_parts, strict=True))
    rounds, steps = map(list, zip(*reduction_parts, strict=True))
    schedule.reorder(*batch, *blocks, *virtual_threads, *threads, *rounds, *steps, *inner)

    blocks[0] = schedule.fuse(*batch, blocks[0])
    for kind, level in (("blockIdx", blocks), ("vthread", virtual_threads), ("threadIdx", threads)):
        _bind(schedule, level, kind)
    return threads[-1], rounds


def _fetch_cooperatively(schedule: Node, fetch: Node, round_loop: Node, tiling: Tiling) -> None:
    rank = len(schedule.get(fetch).iter_vars)
    schedule.compute_at(fetch, round_loop, preserve_unit_loops=True)
    elements = schedule.fuse(*schedule.get_loops(fetch)[-rank:])
    _, *threads = schedule.split(elements, [None, *(split.threads for split in tiling.spatial)])
    _bind(schedule, threads, "threadIdx")


def _bind(schedule: Node, outermost_first: list[Node], kind: str) -> None:
    for loop, axis in zip(reversed(outermost_first), "xyz", strict=False):
        schedule.bind(loop, f"{kind}.{axis}")
