"""Repair one function: search, compile, judge, prove."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from kernelcheck.retuning import search, tiling
from kernelcheck.retuning.exchange import BuildTarget, GeneratedCode, Recovered
from kernelcheck.retuning.judging import judge, obstacles
from kernelcheck.retuning.proof import prove
from kernelcheck.retuning.tvm_worker import TvmWorker
from kernelcheck.vocabulary.devices import Device
from kernelcheck.vocabulary.errors import RepairError
from kernelcheck.vocabulary.findings import Finding
from kernelcheck.vocabulary.repairs import Repair, Schedule
from kernelcheck.vocabulary.scans import ScanReport

_MAX_COMPILED_CANDIDATES = 12


@dataclass(frozen=True)
class Build:
    """A module's IR, the code that TVM generates from it, and the scan of that code."""

    ir: str
    code: GeneratedCode
    report: ScanReport

    def kernels_of(self, function: str) -> set[str]:
        return {call.kernel for call in self.code.calls if call.function == function}

    def findings_of(self, function: str) -> tuple[Finding, ...]:
        kernels = self.kernels_of(function)
        return tuple(finding for finding in obstacles(self.report) if finding.kernel in kernels)


@dataclass(frozen=True)
class Repairer:
    input_name: str
    target: BuildTarget
    devices: Sequence[Device]
    tvm: TvmWorker

    def build(self, ir: str) -> Build:
        code = self.tvm.generate(ir, self.target)
        return Build(ir, code, judge(self.input_name, code, self.target.api, self.devices))

    def repair(self, original: Build, function: str) -> tuple[str, Repair]:
        """The function's new IR, and the account of it."""
        recovered = self.tvm.recover(original.ir, function)
        chosen, repaired = self._first_that_fits(recovered)
        return repaired.ir, Repair(
            function=function,
            findings=original.findings_of(function),
            before=_schedule(original, function, recovered.workload, recovered.tiling),
            after=_schedule(repaired, function, recovered.workload, chosen),
            proof=prove(recovered, repaired.ir, self.tvm),
        )

    def _first_that_fits(self, recovered: Recovered) -> tuple[tiling.Tiling, Build]:
        limits = [each for device in self.devices if (each := device.limits(self.target.api))]
        candidates = search.fitting_tilings(recovered.workload, recovered.tiling, limits)
        least_bytes = tiling.shared_bytes(recovered.workload, search.tightest(recovered.workload))
        obstacle = (
            "no tiling is within the limits on shared memory, threads and grid at once; "
            f"the tightest needs {least_bytes:,} B of shared memory"
        )
        for candidate in islice(candidates, _MAX_COMPILED_CANDIDATES):
            build = self.build(self.tvm.schedule(recovered.plain_ir, candidate))
            remaining = obstacles(build.report)
            if not remaining:
                return candidate, build
            obstacle = f"the last tiling tried still fails: {remaining[0].message}"
        raise RepairError(obstacle)


def _schedule(
    build: Build, function: str, workload: tiling.Workload, chosen: tiling.Tiling
) -> Schedule:
    """Where a function has several kernels, the figures are those of the hungriest."""
    kernels = [k for k in build.report.kernels if k.name in build.kernels_of(function)]
    kernel = max(kernels, key=lambda each: each.static_shared_bytes or 0)
    call = next(call for call in build.code.calls if call.kernel == kernel.name)
    if kernel.static_shared_bytes is None or call.grid is None or call.block is None:
        raise RepairError("its launch sizes are not constants")
    return Schedule(
        tiling=tiling.describe(workload, chosen),
        static_shared_bytes=kernel.static_shared_bytes,
        grid=call.grid,
        block=call.block,
    )
