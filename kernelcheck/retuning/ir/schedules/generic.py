"""The schedule that any stage can take. It uses no shared memory, and makes no claim to speed."""

from contextlib import suppress

from tvm import s_tir

from kernelcheck.retuning.ir.nodes import Node, constant
from kernelcheck.retuning.ir.stages import binds_threads, is_spatial, reduction_axes
from kernelcheck.retuning.worker_messages import Recipe, Spread


def apply(schedule: Node, _: Recipe) -> None:
    inline_what_can_be(schedule, stage_blocks(schedule))


def stage_blocks(schedule: Node) -> list[Node]:
    return list(schedule.get_child_blocks(schedule.get_sblock("root")))


def inline_what_can_be(schedule: Node, blocks: list[Node]) -> None:
    """Padding folds into what reads it, and a chain such as bias and activation into its end."""
    for block in blocks:
        if not reduction_axes(schedule.get(block)):
            with suppress(s_tir.ScheduleError):  # It writes an output, or does more than store.
                schedule.compute_inline(block)


def spread_the_rest(schedule: Node, spread: Spread) -> None:
    for block in stage_blocks(schedule):
        loops = schedule.get_loops(block)
        if not (loops and binds_threads(schedule.get(loops[0]))):
            _spread(schedule, block, spread)


def loops_by_kind(schedule: Node, block: Node) -> tuple[list[Node], list[Node]]:
    """Those over its outputs, and the others. In a plain function each axis has one loop."""
    pairs = list(zip(schedule.get(block).iter_vars, schedule.get_loops(block), strict=True))
    return (
        [loop for axis, loop in pairs if is_spatial(axis)],
        [loop for axis, loop in pairs if not is_spatial(axis)],
    )


def _spread(schedule: Node, block: Node, spread: Spread) -> None:
    outputs, serial = loops_by_kind(schedule, block)
    outputs = outputs or [schedule.add_unit_loop(serial[0] if serial else block)]
    schedule.reorder(*outputs, *serial)
    elements = schedule.fuse(*outputs)
    count = constant(schedule.get(elements).extent)
    width = min(count or spread.threads, spread.threads)
    if count and count > spread.max_blocks * width:
        turns, blocks, threads = schedule.split(elements, [None, spread.max_blocks, width])
        schedule.reorder(blocks, threads, turns)
    else:
        blocks, threads = schedule.split(elements, [None, width])
    schedule.bind(blocks, "blockIdx.x")
    schedule.bind(threads, "threadIdx.x")
