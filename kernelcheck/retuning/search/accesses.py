"""What the threads of a warp touch together: coalescing in global memory, banks in shared."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from math import gcd, prod

from kernelcheck.rules.occupancy import WARP_THREADS
from kernelcheck.tilings.workloads import Dimension, Operand, Reach, Tiling, Workload, ceil_div

SECTOR_BYTES = 32

_SECTORS_PER_PASS = 4
_BANKS = 32
_BANK_BYTES = 4
_VECTOR_BYTES = 16

_Lanes = tuple[tuple[int, int], ...]
"""For each output axis, the number of threads and the bytes from one to the next."""


def passes_for(sectors: int) -> int:
    return ceil_div(sectors, _SECTORS_PER_PASS)


def distinct_values(operand: Operand, tile: Sequence[int]) -> int:
    """Less than its box where a stride skips some, and than the taps where windows overlap."""
    return prod(
        min(prod(reach.values(tile[reach.axis]) for reach in each.reaches), each.span(tile))
        for each in operand.dimensions
    )


def thread_reads(operand: Operand, tiling: Tiling) -> int:
    """In one round. The compiler keeps a value in a register for all the products that use it."""
    moving = {r.axis for each in operand.dimensions for r in each.reaches if r.divisor == 1}
    copies = prod(s.virtual_threads for axis, s in enumerate(tiling.spatial) if axis in moving)
    return copies * distinct_values(operand, _thread_tile(tiling))


def vector_width(operand: Operand, tiling: Tiling, box: Sequence[int]) -> int:
    """How many of a thread's values are adjacent and aligned in shared memory, to load as one."""
    run, _ = _contiguous(operand.box(_thread_tile(tiling)), box)
    strides = (stride // operand.element_bytes for _, stride in _lanes(operand, tiling, box))
    return gcd(run, _VECTOR_BYTES // operand.element_bytes or 1, *strides)


def box_sectors(operand: Operand, box: Sequence[int]) -> int:
    """Global memory is read in whole sectors, so short rows waste most of theirs."""
    run, rows = _contiguous(box, [each.extent for each in operand.dimensions])
    return rows * ceil_div(run * operand.element_bytes, SECTOR_BYTES)


def bank_conflicts(operand: Operand, tiling: Tiling, box: Sequence[int]) -> int:
    """The passes that a warp's load from shared memory takes."""
    return _deepest_bank(_lanes(operand, tiling, box))


def load_sectors(operand: Operand, tiling: Tiling) -> int:
    """For a warp's load straight from global memory."""
    return _sectors(_lanes(operand, tiling, [each.extent for each in operand.dimensions]))


def store_sectors(workload: Workload, tiling: Tiling) -> int:
    dimensions = (Dimension(axis.extent, (Reach(n),)) for n, axis in enumerate(workload.spatial))
    return load_sectors(Operand("output", workload.output_element_bytes, (*dimensions,)), tiling)


def _thread_tile(tiling: Tiling) -> list[int]:
    return [*(split.inner for split in tiling.spatial), *tiling.reduction]


def _contiguous(box: Sequence[int], shape: Sequence[int]) -> tuple[int, int]:
    """The length of the runs that a box makes inside an array, and their number."""
    run = 1
    for size, whole in zip(reversed(box), reversed(shape), strict=True):
        run *= size
        if size < whole:
            break
    return run, prod(box) // run


def _lanes(operand: Operand, tiling: Tiling, shape: Sequence[int]) -> _Lanes:
    strides = [0] * (len(tiling.spatial) + len(tiling.reduction))
    pitch_bytes = operand.element_bytes
    for dimension, size in zip(reversed(operand.dimensions), reversed(shape), strict=True):
        for reach in dimension.reaches:
            strides[reach.axis] += pitch_bytes * reach.step if reach.divisor == 1 else 0
        pitch_bytes *= size
    pairs = zip(tiling.spatial, strides, strict=False)
    return tuple((s.threads, stride * s.inner) for s, stride in pairs if s.threads > 1)


def _addresses(lanes: _Lanes) -> list[int]:
    """Of the first warp's threads."""
    addresses = [0]
    for threads, stride_bytes in reversed(lanes):
        needed = min(threads, ceil_div(WARP_THREADS, len(addresses)))
        addresses = [n * stride_bytes + each for n in range(needed) for each in addresses]
    return addresses[:WARP_THREADS]


@lru_cache(maxsize=1 << 14)
def _sectors(lanes: _Lanes) -> int:
    return len({address // SECTOR_BYTES for address in _addresses(lanes)})


@lru_cache(maxsize=1 << 14)
def _deepest_bank(lanes: _Lanes) -> int:
    words = {address // _BANK_BYTES for address in _addresses(lanes)}
    return max(Counter(word % _BANKS for word in words).values())
