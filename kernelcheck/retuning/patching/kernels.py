"""Replace one kernel: recover its workload, reschedule it, make it fit its place, and prove it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from kernelcheck.retuning.judging import check_checked, faults
from kernelcheck.retuning.patching import advice, replacement_source
from kernelcheck.retuning.patching.recovery.originals import Observation, observe, prove
from kernelcheck.retuning.patching.tilings import tilings_for
from kernelcheck.retuning.repairer import Repairer, RepairOutcome
from kernelcheck.retuning.schedule_summary import describe, splits_of
from kernelcheck.retuning.search.cost import gpu_of
from kernelcheck.retuning.search.tightest_limits import budget_of
from kernelcheck.scanning.patchable import FailingKernel
from kernelcheck.support.worker import WorkerError
from kernelcheck.tilings.products import Computation
from kernelcheck.tilings.workloads import Tiling, shared_bytes
from kernelcheck.vocabulary.apis import Api
from kernelcheck.vocabulary.errors import RepairError
from kernelcheck.vocabulary.images import CodeKind, Text
from kernelcheck.vocabulary.modules import Module, Program
from kernelcheck.vocabulary.repairs import Repair, Strategy
from kernelcheck.vocabulary.scans import ScanReport


@dataclass(frozen=True)
class Patcher:
    repairer: Repairer
    device_names: Sequence[str]

    def settle(self, failing: FailingKernel) -> RepairOutcome:
        """Its `text` is the new definition. A refusal ends with the next best thing."""
        computation = None
        try:
            observation = observe(failing, self.repairer.judge.workers)
            computation = observation.computation
            if not failing.why_no_source_helps:
                return self._replaced(failing, observation)
            cause = ""
        except (RepairError, WorkerError) as error:
            cause = str(error)
        cause = failing.why_no_source_helps or cause
        raise RepairError("\n  ".join([cause, *self._advice(failing, computation)]))

    def _replaced(self, failing: FailingKernel, observation: Observation) -> RepairOutcome:
        computation = observation.computation
        causes: list[str] = []
        for tiling, text, report in self._that_fit(failing, observation, causes):
            try:
                proof = prove(observation, text, self.repairer.judge.workers)
            except RepairError as error:
                # PoCL miscompiles some kernels whose spare blocks return ahead of a barrier.
                causes.append(str(error))
                continue
            splits = splits_of(computation.product.workload, tiling)
            repair = Repair(
                function=failing.kernel.name,
                findings=failing.findings,
                strategy=Strategy.TILED,
                before=describe(self._scan(failing, observation.original.source)),
                after=replace(describe(report), tiling=splits),
                proof=proof,
                workload=advice.describe_workload(computation),
            )
            return RepairOutcome(repair=repair, text=text)
        raise RepairError(causes[-1])

    def _that_fit(
        self, failing: FailingKernel, observation: Observation, causes: list[str]
    ) -> Iterator[tuple[Tiling, str, ScanReport]]:
        """Best first. Why each of the others does not is added to `causes`."""
        judge, original = self.repairer.judge, observation.original
        room, most_bytes = len(original.source.encode()), budget_of(judge.limits).shared_bytes
        tilings = self._tilings(observation, most_bytes)
        while tilings:
            tiling = tilings.pop(0)
            code = judge.workers.tvm.generate_patch(observation.computation, tiling)
            text = replacement_source.replacement(code, original)
            if len(text) > room:
                causes.append(
                    f"its new source is too long: {len(text):,} B, with room for {room:,}"
                )
                continue
            report = self._scan(failing, text)
            if report.kernels[0].static_shared_bytes is None:
                check_checked(report.findings)
            if not (in_the_way := faults(report)):
                yield tiling, text.ljust(room), report
                continue
            causes.append(f"no tiling gets past [{in_the_way[0].rule}] {in_the_way[0].reason}")
            # Where a fetch overhangs, TVM can allocate more than the formula says.
            if predicted := shared_bytes(observation.computation.product.workload, tiling):
                tilings = self._tilings(observation, predicted * 7 // 8)

    def _tilings(self, observation: Observation, most_shared_bytes: int) -> list[Tiling]:
        judge, original = self.repairer.judge, observation.original
        return judge.workers.beside_tvm(tilings_for)(
            observation.computation.product.workload,
            (original.grid, original.block),
            most_shared_bytes,
            [gpu_of(device, Api.OPENCL) for device in judge.devices],
            self.repairer.seed,
        )

    def _scan(self, failing: FailingKernel, definition: str) -> ScanReport:
        changed = Text(CodeKind.SOURCE, text=failing.source.replace(failing.definition, definition))
        program = Program(Api.OPENCL, (changed,), (failing.kernel,))
        return self.repairer.judge.scan_module(Module((program,)))

    def _advice(self, failing: FailingKernel, computation: Computation | None) -> Iterator[str]:
        adviser = advice.Adviser(failing.kernel.name, self.device_names)
        if computation:
            yield from adviser.on_computation(computation)
        elif failing.arguments:
            yield f"its function takes {', '.join(map(str, failing.arguments))}"
            # For one that could run, a guess is one that its numbers did not bear out.
            if failing.why_it_cannot_run:
                yield from adviser.on_shapes(failing.arguments)
