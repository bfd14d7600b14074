"""A schedule as the report gives it."""

from math import prod

from kernelcheck.tilings.workloads import Tiling, Workload, block_counts, grid, round_counts
from kernelcheck.vocabulary.repairs import AxisSplit, Schedule
from kernelcheck.vocabulary.scans import KernelReport, ScanReport


def describe(
    report: ScanReport, workload: Workload | None = None, tiling: Tiling | None = None
) -> Schedule:
    """Of several kernels, the figures are those of one that fails, or else of the hungriest."""
    if not report.kernels:  # TVM generates no code from it for this API.
        return Schedule(
            tiling=(), kernels=0, static_shared_bytes=None, registers=None, grid=(), block=()
        )
    failing = {finding.kernel for finding in report.findings}
    tiled = [k for k in report.kernels if workload and tiling and _is_of(k, workload, tiling)]
    kernel = max(
        tiled or report.kernels,
        key=lambda each: (each.name in failing, each.static_shared_bytes or 0, each.registers or 0),
    )
    return Schedule(
        tiling=splits_of(workload, tiling) if workload and tiling and tiled else (),
        kernels=len({each.name for each in report.kernels}),
        static_shared_bytes=kernel.static_shared_bytes,
        registers=kernel.registers,
        grid=kernel.launches[0].grid,
        block=kernel.launches[0].block,
    )


def _is_of(kernel: KernelReport, workload: Workload, tiling: Tiling) -> bool:
    """A schedule of another kind also reads as some tiling, but not as one with its launch."""
    launch = kernel.launches[0]
    blocks, threads = (prod(size or 0 for size in sizes) for sizes in (launch.grid, launch.block))
    return (blocks, threads) == (prod(grid(workload, tiling)), tiling.threads)


def splits_of(workload: Workload, tiling: Tiling) -> tuple[AxisSplit, ...]:
    outputs = zip(workload.spatial, block_counts(workload, tiling), tiling.spatial, strict=True)
    sums = zip(workload.reduction, round_counts(workload, tiling), tiling.reduction, strict=True)
    return (
        *(AxisSplit(axis.name, (n, *split)) for axis, n, split in outputs if axis.extent > 1),
        *(AxisSplit(axis.name, (n, steps)) for axis, n, steps in sums if axis.extent > 1),
    )
