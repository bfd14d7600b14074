"""Tighten the tiling that failed, cheapest first, until it fits by arithmetic alone."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import replace

from kernelcheck.retuning.cost import traffic_cost
from kernelcheck.retuning.tiling import Split, Tiling, Workload, grid, shared_bytes
from kernelcheck.vocabulary.devices import Limits
from kernelcheck.vocabulary.launches import Extent


def fitting_tilings(
    workload: Workload, failed: Tiling, limits: Sequence[Limits]
) -> Iterator[Tiling]:
    """Candidates to compile. Ask for the next only if the last did not fit after all.

    Each has a smaller footprint than the one before, since the formula leaves out padding.
    """
    ceiling_bytes = None
    queue, seen = [(0, failed)], {failed}
    while queue:
        _, tiling = heapq.heappop(queue)
        footprint_bytes = shared_bytes(workload, tiling)
        is_smaller = ceiling_bytes is None or footprint_bytes < ceiling_bytes
        if is_smaller and all(_fits(workload, tiling, footprint_bytes, each) for each in limits):
            yield tiling
            ceiling_bytes = footprint_bytes
        for tighter in set(_one_step_tighter(workload, tiling)) - seen:
            seen.add(tighter)
            heapq.heappush(queue, (traffic_cost(workload, tighter), tighter))


def tightest(workload: Workload) -> Tiling:
    return Tiling((Split(1, 1, 1),) * len(workload.spatial), (1,) * len(workload.reduction))


def _fits(workload: Workload, tiling: Tiling, footprint_bytes: int, limits: Limits) -> bool:
    """An unknown limit prunes nothing. The scan of the generated code reports it."""
    return (
        _within(footprint_bytes, limits.shared_bytes_per_block)
        and _within(tiling.threads, limits.max_threads_per_block)
        and _within_each(tiling.block, limits.max_block)
        and _within_each(grid(workload, tiling), limits.max_grid)
    )


def _within(size: int, limit: int | None) -> bool:
    return limit is None or size <= limit


def _within_each(sizes: Extent, limits: Extent | None) -> bool:
    return limits is None or all(map(_within, sizes, limits))


def _one_step_tighter(workload: Workload, tiling: Tiling) -> Iterator[Tiling]:
    for index, (axis, inner) in enumerate(zip(workload.reduction, tiling.reduction, strict=True)):
        if inner > 1:
            reduction = list(tiling.reduction)
            reduction[index] = _next_divisor_below(inner, axis.extent)
            yield replace(tiling, reduction=tuple(reduction))
    for index, (axis, split) in enumerate(zip(workload.spatial, tiling.spatial, strict=True)):
        for part, factor in vars(split).items():
            if factor > 1:
                # Keep the tile a divisor of the axis, so that no block needs a bounds check.
                room = -(-axis.extent // (split.tile // factor))
                spatial = list(tiling.spatial)
                spatial[index] = replace(split, **{part: _next_divisor_below(factor, room)})
                yield replace(tiling, spatial=tuple(spatial))


def _next_divisor_below(factor: int, extent: int) -> int:
    return next(smaller for smaller in range(factor - 1, 0, -1) if extent % smaller == 0)
