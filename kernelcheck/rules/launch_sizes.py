"""Threads in a block, each side of the block, and each side of the grid."""

from collections.abc import Iterator

from kernelcheck.rules.case import Case, as_warning, unknown_limit
from kernelcheck.vocabulary.devices import LARGE_WORK_GROUP, OpenclLimits
from kernelcheck.vocabulary.findings import Problem, Rule, Severity
from kernelcheck.vocabulary.launches import Launch, Unfixed, as_extent, describe_sizes
from kernelcheck.vocabulary.modules import Api


def check_launch_is_known(case: Case, launch: Launch) -> Iterator[Problem]:
    parts = {
        "grid": launch.grid if _has_a_grid_limit(case) else (),
        case.block_word: launch.block,
        "dynamic shared memory": (launch.dynamic_shared_bytes,),
    }
    if unknown := [name for name, sizes in parts.items() if Unfixed.UNKNOWN in sizes]:
        yield Problem(
            Rule.UNSUPPORTED,
            Severity.UNCHECKED,
            f"the size of its {' and '.join(unknown)} was not recovered: the host code is absent, "
            "is not x86-64 or AArch64, or computes it in a way that was not followed",
            "name the host half (lib0.o) too, or give --block, --grid and --dynamic-shared",
        )


def _has_a_grid_limit(case: Case) -> bool:
    """OpenCL sets none on the number of work-groups, so there a profile without one has no gap."""
    return case.api is not Api.OPENCL or case.limits.max_grid is not None


def thread_limit(case: Case) -> int | None:
    limits = case.limits
    if isinstance(limits, OpenclLimits) and case.usage.required_block:
        return limits.max_required_threads_per_block or limits.max_threads_per_block
    return limits.max_threads_per_block


def check_threads(case: Case, launch: Launch) -> Iterator[Problem]:
    threads, limit = case.least_threads(launch), thread_limit(case)
    remedy = f"use a smaller {case.block_word}"
    launched = _describe_block(case, launch)
    if limit is None and threads > 1:
        yield unknown_limit(case, Rule.THREADS_PER_BLOCK, "max_threads_per_block", threads)
    elif limit is not None and threads > limit:
        reason = f"{launched}, limit {limit:,} ({threads - limit:,} over)"
        yield Problem(
            Rule.THREADS_PER_BLOCK, Severity.ERROR, reason, remedy, used=threads, limit=limit
        )
    elif _may_be_lowered(case) and threads > LARGE_WORK_GROUP:
        reason = (
            f"{launched}; the device's limit is {limit:,}, but its driver allows less to a kernel "
            "that needs many registers"
        )
        remedy = f"check CL_KERNEL_WORK_GROUP_SIZE on the device, or keep to {LARGE_WORK_GROUP}"
        yield Problem(
            Rule.THREADS_PER_BLOCK, Severity.WARNING, reason, remedy, used=threads, limit=limit
        )


def _may_be_lowered(case: Case) -> bool:
    is_open = case.usage.driver_max_threads is None
    return (
        is_open and isinstance(case.limits, OpenclLimits) and case.limits.driver_lowers_thread_limit
    )


def driver_thread_limit(case: Case) -> int | None:
    """What the device's own driver allows this kernel, if it was asked and can be believed."""
    limits = case.limits
    is_understated = isinstance(limits, OpenclLimits) and limits.driver_understates_thread_limit
    return None if is_understated else case.usage.driver_max_threads


def check_driver_limit(case: Case, launch: Launch) -> Iterator[Problem]:
    threads, allowed = case.least_threads(launch), case.usage.driver_max_threads
    if allowed is None or threads <= allowed:
        return
    problem = Problem(
        Rule.THREADS_PER_BLOCK,
        Severity.ERROR,
        f"{_describe_block(case, launch)}, but the driver allows this kernel {allowed:,}",
        f"use a smaller {case.block_word}",
        used=threads,
        limit=allowed,
    )
    is_believed = driver_thread_limit(case) is not None
    yield problem if is_believed else as_warning(problem, "this driver is known to say too little")


def check_own_bounds(case: Case, launch: Launch) -> Iterator[Problem]:
    """A launch must also keep to what the kernel was compiled for."""
    threads, bound = launch.least_threads, case.usage.max_threads
    if bound is not None and threads > bound:
        yield Problem(
            Rule.THREADS_PER_BLOCK,
            Severity.ERROR,
            f"{_describe_block(case, launch)}, but its __launch_bounds__ allow {bound:,}",
            "launch it within its bounds, or raise them and compile again",
            used=threads,
            limit=bound,
        )
    attribute = ".reqntid" if case.api is Api.CUDA else "reqd_work_group_size"
    required = case.usage.required_block or ()
    for axis, size, wanted in zip("xyz", launch.block, required, strict=False):
        if isinstance(size, int) and size != wanted:
            yield Problem(
                Rule.BLOCK_SIZE,
                Severity.ERROR,
                f"its {case.block_word} is {size:,} in {axis}, but its {attribute} is {wanted:,}",
                f"launch it with the {case.block_word} that it requires",
                used=size,
                limit=wanted,
                axis=axis,
            )


def check_block(case: Case, launch: Launch) -> Iterator[Problem]:
    if case.limits.max_block is None:
        if launch.least_threads > 1:
            yield unknown_limit(case, Rule.BLOCK_SIZE, "max_block", launch.least_threads)
        return
    for axis, size, limit in zip("xyz", launch.block, case.limits.max_block, strict=True):
        if isinstance(size, int) and size > limit:
            remedy = f"move {case.threads_word} to another axis, or use fewer"
            yield _past_axis(Rule.BLOCK_SIZE, case.block_word, axis, size, limit, remedy)


def check_grid(case: Case, launch: Launch) -> Iterator[Problem]:
    if case.limits.max_grid is None:
        largest = max((size for size in launch.grid if isinstance(size, int)), default=1)
        if _has_a_grid_limit(case) and (largest > 1 or Unfixed.SYMBOLIC in launch.grid):
            yield unknown_limit(case, Rule.GRID_SIZE, "max_grid", largest)
        return
    remedy = "bind that loop to blockIdx.x, or give each block more work"
    for axis, size, limit in zip("xyz", launch.grid, case.limits.max_grid, strict=True):
        if isinstance(size, int) and size > limit:
            yield _past_axis(Rule.GRID_SIZE, "grid", axis, size, limit, remedy)
        elif size is Unfixed.SYMBOLIC and axis != "x":
            reason = f"its grid in {axis} depends on a tensor's shape, and fails past {limit:,}"
            remedy_or_bound = f"if shapes can grow that far, {remedy}"
            yield Problem(
                Rule.GRID_SIZE, Severity.WARNING, reason, remedy_or_bound, limit=limit, axis=axis
            )


def _past_axis(rule: Rule, what: str, axis: str, size: int, limit: int, remedy: str) -> Problem:
    reason = f"its {what} is {size:,} in {axis}, limit {limit:,} ({size - limit:,} over)"
    return Problem(rule, Severity.ERROR, reason, remedy, used=size, limit=limit, axis=axis)


def _describe_block(case: Case, launch: Launch) -> str:
    threads = case.least_threads(launch)
    if threads != launch.least_threads:
        return f"launches {threads:,} threads per block, going by its __launch_bounds__"
    at_least = "" if as_extent(launch.block) else "at least "
    return (
        f"launches {at_least}{threads:,} {case.threads_word} per {case.block_word} "
        f"({describe_sizes(launch.block)})"
    )
