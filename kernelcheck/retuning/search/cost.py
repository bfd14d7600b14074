"""An order of merit among tilings, from how a GPU works. It is not a time, and is never shown.

A block keeps three parts of a multiprocessor busy: the schedulers that issue instructions, the
unit that loads and stores, and the path to global memory. It also waits, for each fetch and at each
barrier, and only other blocks that are resident at once can fill those waits. The constants are
round figures for GPUs at large, in cycles of one multiprocessor. None is fitted to a tuning log.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import hypot, prod

from kernelcheck.retuning.search import accesses
from kernelcheck.rules.occupancy import WARP_THREADS
from kernelcheck.tilings.workloads import (
    Operand,
    Tiling,
    Workload,
    block_counts,
    block_tile,
    ceil_div,
    round_counts,
    shared_bytes,
)
from kernelcheck.vocabulary.apis import Api
from kernelcheck.vocabulary.devices import Device

_INSTRUCTIONS_PER_CYCLE = 4
_GLOBAL_BYTES_PER_CYCLE = 16
_GLOBAL_LATENCY_CYCLES = 400
_BARRIER_CYCLES = 30
_LOADS_IN_FLIGHT = 8  # For one thread.
_CYCLES_BETWEEN_INSTRUCTIONS = 2  # For one warp.

_FETCH_INSTRUCTIONS = 10  # Working out an address and its bounds, a load and a store.
_STORE_INSTRUCTIONS = 4
_ROUND_INSTRUCTIONS = 8
_START_INSTRUCTIONS = 40
_BOOKKEEPING_REGISTERS = 24


@dataclass(frozen=True)
class Gpu:
    """What the model assumes where a profile is silent. No limit is judged by these."""

    multiprocessors: int = 8
    registers: int = 65536
    registers_per_block: int = 65536
    registers_per_thread: int = 255
    shared_bytes: int = 65536
    max_warps: int = 64
    max_blocks: int = 32


def gpu_of(device: Device, api: Api) -> Gpu:
    units = device.facts.get("compute_units")
    count = units if isinstance(units, int) and units > 0 else Gpu.multiprocessors
    if device.cuda and (unit := device.cuda.multiprocessor):
        return Gpu(
            count,
            unit.registers,
            device.cuda.registers_per_block or unit.registers,
            device.cuda.registers_per_thread or Gpu.registers_per_thread,
            unit.shared_bytes,
            unit.max_warps,
            unit.max_blocks,
        )
    limits = device.limits(api)
    return Gpu(count, shared_bytes=(limits and limits.shared_bytes_per_block) or Gpu.shared_bytes)


@dataclass
class _Demand:
    """One block's. Instructions and passes are for each of its warps."""

    instructions: float = 0
    load_store_passes: float = 0
    global_bytes: float = 0
    waiting_cycles: float = 0


def modelled_cost(workload: Workload, tiling: Tiling, gpus: Sequence[Gpu]) -> float:
    """Lower is better. For several GPUs it is the geometric mean, so that none counts for more."""
    demand, registers = _demand(workload, tiling), estimated_registers(workload, tiling)
    costs = [_cycles(workload, tiling, demand, registers, gpu) for gpu in gpus]
    return float(prod(costs) ** (1 / len(costs)))


def estimated_registers(workload: Workload, tiling: Tiling) -> int:
    """Its running totals, and the values of one step that it must hold to use them again."""
    tile = [*(s.virtual_threads * s.inner for s in tiling.spatial), *[1] * len(tiling.reduction)]
    held = min(accesses.distinct_values(operand, tile) for operand in workload.operands)
    return _BOOKKEEPING_REGISTERS + tiling.outputs_per_thread + held


def _cycles(workload: Workload, tiling: Tiling, demand: _Demand, registers: int, gpu: Gpu) -> float:
    warps = ceil_div(tiling.threads, WARP_THREADS)
    lanes = warps * WARP_THREADS
    kept = max(min(registers, gpu.registers_per_thread, gpu.registers_per_block // lanes), 1)
    # A total that is spilled is loaded and stored again at every step.
    steps = prod(workload.extents[len(workload.spatial) :])
    spills = 2 * (registers - kept) * steps
    busy_cycles = hypot(
        warps * (demand.instructions + spills) / _INSTRUCTIONS_PER_CYCLE,
        warps * (demand.load_store_passes + spills),
        demand.global_bytes / _GLOBAL_BYTES_PER_CYCLE,
    )
    alone_cycles = demand.waiting_cycles + demand.instructions * _CYCLES_BETWEEN_INSTRUCTIONS
    resident = min(
        gpu.max_blocks,
        gpu.max_warps // warps,
        gpu.registers // (kept * lanes),
        gpu.shared_bytes // max(shared_bytes(workload, tiling), 1),
    )
    blocks = ceil_div(prod(block_counts(workload, tiling)), gpu.multiprocessors)
    # Not the maximum, since work and waiting never overlap perfectly.
    return hypot(blocks * busy_cycles, ceil_div(blocks, max(resident, 1)) * alone_cycles)


def _demand(workload: Workload, tiling: Tiling) -> _Demand:
    rounds, tile = prod(round_counts(workload, tiling)), block_tile(workload, tiling)
    outputs = tiling.outputs_per_thread
    # Where a tile overhangs its axis, every product is under a condition.
    is_exact = not any(map(int.__mod__, workload.extents, tile))
    products = outputs * tiling.steps_per_round * (1 if is_exact else 1.5)
    one_round = _Demand(_ROUND_INSTRUCTIONS + products, waiting_cycles=2 * _BARRIER_CYCLES)
    global_loads = sum(
        _add_operand(one_round, operand, tiling, tile, is_shared=number not in tiling.unshared)
        for number, operand in enumerate(workload.operands)
    )
    one_round.waiting_cycles += _GLOBAL_LATENCY_CYCLES * ceil_div(global_loads, _LOADS_IN_FLIGHT)

    sectors = accesses.store_sectors(workload, tiling)
    warps = ceil_div(tiling.threads, WARP_THREADS)
    return _Demand(
        rounds * one_round.instructions + outputs * _STORE_INSTRUCTIONS + _START_INSTRUCTIONS,
        rounds * one_round.load_store_passes + outputs * accesses.passes_for(sectors),
        rounds * one_round.global_bytes + warps * outputs * sectors * accesses.SECTOR_BYTES,
        rounds * one_round.waiting_cycles + _GLOBAL_LATENCY_CYCLES,
    )


def _add_operand(
    demand: _Demand, operand: Operand, tiling: Tiling, tile: list[int], is_shared: bool
) -> int:
    """Add what one round needs of it. Returns each thread's number of loads from global memory."""
    box, reads = operand.box(tile), accesses.thread_reads(operand, tiling)
    sectors = accesses.box_sectors(operand, box)
    demand.global_bytes += sectors * accesses.SECTOR_BYTES
    if not is_shared:
        demand.instructions += reads * _FETCH_INSTRUCTIONS
        # The cache is assumed to hold a round's box, but each load is as scattered as its threads.
        demand.load_store_passes += reads * accesses.load_sectors(operand, tiling)
        return reads
    fetches = ceil_div(prod(box), tiling.threads)
    loads = reads / accesses.vector_width(operand, tiling, box)
    warps = ceil_div(tiling.threads, WARP_THREADS)
    demand.instructions += fetches * _FETCH_INSTRUCTIONS + loads
    demand.load_store_passes += (
        fetches
        + max(fetches, accesses.passes_for(sectors) / warps)
        + loads * accesses.bank_conflicts(operand, tiling, box)
    )
    return fetches
