"""Registers, which only CUDA's compiler reveals without a device."""

from collections.abc import Iterator

from kernelcheck.rules.case import Case, unknown_limit
from kernelcheck.rules.occupancy import charged_registers, most_threads
from kernelcheck.vocabulary.devices import CudaLimits
from kernelcheck.vocabulary.findings import Problem, Rule, Severity
from kernelcheck.vocabulary.launches import Launch


def check_block_registers(case: Case, launch: Launch) -> Iterator[Problem]:
    registers = case.usage.registers
    if not isinstance(case.limits, CudaLimits) or not registers:
        return
    threads, limit = case.least_threads(launch), case.limits.registers_per_block
    charged = charged_registers(registers, threads)
    if limit is None:
        yield unknown_limit(case, Rule.REGISTERS, "registers_per_block", charged)
    elif charged > limit:
        yield Problem(
            Rule.REGISTERS,
            Severity.ERROR,
            f"{threads:,} threads of {registers} registers are charged {charged:,} "
            f"once rounded up, limit {limit:,} per block ({charged - limit:,} over)",
            f"launch at most {most_threads(registers, limit):,} threads, or compile with "
            f"__launch_bounds__({threads}) so that ptxas uses fewer registers",
            used=charged,
            limit=limit,
        )


def check_thread_registers(case: Case) -> Iterator[Problem]:
    registers = case.usage.registers
    if not isinstance(case.limits, CudaLimits) or not registers:
        return
    limit = case.limits.registers_per_thread
    if limit is None:
        yield unknown_limit(case, Rule.REGISTERS, "registers_per_thread", registers)
    elif registers > limit:
        reason = f"needs {registers} registers per thread, limit {limit} ({registers - limit} over)"
        remedy = f"compile with --maxrregcount={limit}"
        yield Problem(Rule.REGISTERS, Severity.ERROR, reason, remedy, used=registers, limit=limit)


def check_spills(case: Case) -> Iterator[Problem]:
    if spilled := case.usage.spill_bytes:
        yield Problem(
            Rule.REGISTER_SPILL,
            Severity.WARNING,
            f"spills {spilled:,} B of registers to local memory, which is slow; it still launches",
            "give each thread fewer outputs, or the block fewer threads",
            used=spilled,
        )
