"""A rough order of merit among tilings. It counts memory traffic, and is not a time."""

from math import prod

from kernelcheck.retuning.tiling import Tiling, Workload, block_counts, block_tile, round_counts

_WARP_THREADS = 32

# In units of one load from shared memory. Only their order of magnitude matters.
_GLOBAL_LOAD = 8
_BARRIER_PER_THREAD = 8


def traffic_cost(workload: Workload, tiling: Tiling) -> int:
    """Each round fetches a tile from global memory, waits twice, and reads the tile back."""
    tile = block_tile(workload, tiling)
    fetched = sum(operand.elements(tile) for operand in workload.operands)
    # One step of the reduction loads each operand value once, for all of a thread's outputs.
    thread_tile = [
        min(split.virtual_threads * split.inner, size)
        for split, size in zip(tiling.spatial, tile, strict=False)
    ]
    step = [*thread_tile, *[1] * len(tiling.reduction)]
    read_back = prod(tiling.reduction) * sum(
        operand.elements(step) for operand in workload.operands
    )
    lanes = -(-tiling.threads // _WARP_THREADS) * _WARP_THREADS  # A part-filled warp costs as much.
    per_round = _GLOBAL_LOAD * fetched + lanes * (read_back + 2 * _BARRIER_PER_THREAD)
    rounds = prod(block_counts(workload, tiling)) * prod(round_counts(workload, tiling))
    return workload.batch * rounds * per_round
