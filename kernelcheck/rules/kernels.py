"""Every rule that judges one kernel."""

from kernelcheck.rules import launch_sizes, other_memory, registers
from kernelcheck.rules.case import Case
from kernelcheck.rules.shared_memory import check_shared_memory
from kernelcheck.vocabulary.findings import Problem, Rule

LIMITS_CHECKED = (
    Rule.SHARED_MEMORY,
    Rule.THREADS_PER_BLOCK,
    Rule.BLOCK_SIZE,
    Rule.GRID_SIZE,
    Rule.REGISTERS,
    Rule.PRIVATE_MEMORY,
    Rule.CONSTANT_MEMORY,
    Rule.PARAMETER_SIZE,
    Rule.EXTENSION,
)

_LAUNCH_CHECKS = (
    check_shared_memory,
    launch_sizes.check_threads,
    launch_sizes.check_own_bounds,
    launch_sizes.check_block,
    launch_sizes.check_grid,
    registers.check_block_registers,
    launch_sizes.check_launch_is_known,
)
_KERNEL_CHECKS = (
    registers.check_thread_registers,
    registers.check_spills,
    other_memory.check_private_memory,
    other_memory.check_constant_memory,
    other_memory.check_parameters,
)


def check_kernel(case: Case) -> list[Problem]:
    """The problems do not name the kernel, and so hold for any with the same figures."""
    problems = [
        p for launch in case.launches for check in _LAUNCH_CHECKS for p in check(case, launch)
    ]
    problems += [problem for check in _KERNEL_CHECKS for problem in check(case)]
    # Several launches often fail in the very same way.
    return list(dict.fromkeys(problems))
