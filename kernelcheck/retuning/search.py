"""Tighten the tiling that failed, cheapest first, until it fits by arithmetic alone."""

import heapq
import operator
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from kernelcheck.retuning.cost import traffic_cost
from kernelcheck.retuning.tiling import Split, Tiling, Workload, grid, shared_bytes
from kernelcheck.vocabulary.devices import Limits
from kernelcheck.vocabulary.launches import Extent

# A tiling is given up once this many cheaper ones are at least as small in every way. Without
# that, a very tight limit sends the search through every tiling there is.
_MAX_BETTER_RIVALS = 2


def fitting_tilings(
    workload: Workload, failed: Tiling, limits: Sequence[Limits]
) -> Iterator[Tiling]:
    """Candidates to compile. Ask for the next only if the last did not fit after all.

    Each has a smaller footprint than the one before, since the formula leaves out padding.
    An unknown limit prunes nothing here: the scan of the generated code reports it.
    """
    ceiling_bytes = None
    queue, seen = [(0, failed)], {failed}
    rivals: list[tuple[int, ...]] = []
    while queue:
        _, tiling = heapq.heappop(queue)
        footprint_bytes = shared_bytes(workload, tiling)
        demands = (footprint_bytes, *tiling.block)
        # Tightening only adds blocks, so a grid that is too large is a dead end.
        if _is_outdone(demands, rivals) or not _grid_fits(grid(workload, tiling), limits):
            continue
        rivals.append(demands)
        is_smaller = ceiling_bytes is None or footprint_bytes < ceiling_bytes
        if is_smaller and all(_block_fits(tiling, footprint_bytes, each) for each in limits):
            yield tiling
            ceiling_bytes = footprint_bytes
        for tighter in set(_one_step_tighter(workload, tiling)) - seen:
            seen.add(tighter)
            heapq.heappush(queue, (traffic_cost(workload, tighter), tighter))


def tightest(workload: Workload) -> Tiling:
    return Tiling((Split(1, 1, 1),) * len(workload.spatial), (1,) * len(workload.reduction))


def _is_outdone(demands: tuple[int, ...], rivals: list[tuple[int, ...]]) -> bool:
    better = (rival for rival in reversed(rivals) if all(map(operator.le, rival, demands)))
    return len(list(islice(better, _MAX_BETTER_RIVALS))) == _MAX_BETTER_RIVALS


def _grid_fits(sizes: Extent, limits: Sequence[Limits]) -> bool:
    return all(_within_each(sizes, each.max_grid) for each in limits)


def _block_fits(tiling: Tiling, footprint_bytes: int, limits: Limits) -> bool:
    return (
        _within(footprint_bytes, limits.shared_bytes_per_block)
        and _within(tiling.threads, limits.max_threads_per_block)
        and _within_each(tiling.block, limits.max_block)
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
