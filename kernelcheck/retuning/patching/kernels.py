"""Replace one kernel: recover its workload, reschedule it, make it fit its place, and prove it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from kernelcheck.readers.tvm.arguments import Argument
from kernelcheck.retuning.accounts import describe, splits_of
from kernelcheck.retuning.budget import budget_of
from kernelcheck.retuning.cost import gpu_of
from kernelcheck.retuning.functions import Outcome, Repairer
from kernelcheck.retuning.judging import check_checked, faults
from kernelcheck.retuning.patching import advice, originals, texts
from kernelcheck.retuning.patching.identifying import Computation
from kernelcheck.retuning.patching.tilings import tilings_for
from kernelcheck.support.worker import WorkerError
from kernelcheck.vocabulary.errors import RepairError
from kernelcheck.vocabulary.findings import Finding, Rule
from kernelcheck.vocabulary.launches import as_extent
from kernelcheck.vocabulary.modules import Api, CodeKind, Kernel, Module, Program
from kernelcheck.vocabulary.repairs import Repair, Strategy
from kernelcheck.vocabulary.scans import ScanReport
from kernelcheck.vocabulary.tilings import Tiling, shared_bytes

_OF_THE_LAUNCH = (Rule.THREADS_PER_BLOCK, Rule.BLOCK_SIZE, Rule.GRID_SIZE)


@dataclass(frozen=True)
class FailingKernel:
    """A kernel that fails, and all that its file says of it."""

    kernel: Kernel
    program: Program
    findings: tuple[Finding, ...]
    arguments: tuple[Argument, ...] | None
    kernels_in_function: int

    @property
    def place(self) -> str:
        return " in ".join(filter(None, [self.kernel.name, self.findings[0].member]))

    @property
    def definition(self) -> str | None:
        image = self.program.images[0]
        is_source = image.kind is CodeKind.OPENCL_SOURCE
        return texts.definition_of(self.kernel.name, image.text) if is_source else None

    @property
    def why_it_cannot_run(self) -> str | None:
        launches = self.kernel.launches
        if self.definition is None:
            return f"it is {self.program.api.label} code, and only OpenCL source can be replaced"
        if self.kernels_in_function > 1:
            return (
                f"it is one of its function's {self.kernels_in_function} kernels, and the file "
                "does not give the shapes of what passes between them"
            )
        if len(launches) != 1 or not all(isinstance(size, int) for size in launches[0].sizes):
            return "it does not have one launch of known, constant sizes"
        if self.arguments is None:
            return "the host code gives no fixed shapes for its function's tensors"
        return None

    @property
    def why_no_source_helps(self) -> str | None:
        others = [each for each in self.findings if each.rule is not Rule.SHARED_MEMORY]
        if launched := [each for each in others if each.rule in _OF_THE_LAUNCH]:
            return f"{launched[0].reason}, and that is fixed in the host code"
        return f"[{others[0].rule}] {others[0].reason}" if others else None

    def original(self) -> originals.Original:
        if reason := self.why_it_cannot_run:
            raise RepairError(reason)
        (launch,) = self.kernel.launches
        grid, block = as_extent(launch.grid), as_extent(launch.block)
        assert grid and block and self.definition and self.arguments  # noqa: PT018
        return originals.Original(self.kernel.name, self.definition, grid, block, self.arguments)


@dataclass(frozen=True)
class Patcher:
    repairer: Repairer
    device_names: Sequence[str]

    def settle(self, failing: FailingKernel) -> Outcome:
        """Its `text` is the new definition. A refusal ends with the next best thing."""
        computation = None
        try:
            observation = originals.observe(failing.original(), self.repairer.judge.workers)
            computation = observation.computation
            if not failing.why_no_source_helps:
                return self._replaced(failing, observation)
            cause = ""
        except (RepairError, WorkerError) as error:
            cause = str(error)
        cause = failing.why_no_source_helps or cause
        raise RepairError("\n  ".join([cause, *self._advice(failing, computation)]))

    def _replaced(self, failing: FailingKernel, observation: originals.Observation) -> Outcome:
        computation = observation.computation
        causes: list[str] = []
        for tiling, text, report in self._that_fit(failing, observation, causes):
            try:
                proof = originals.prove(observation, text, self.repairer.judge.workers)
            except RepairError as error:
                # PoCL miscompiles some kernels whose spare blocks return ahead of a barrier.
                causes.append(str(error))
                continue
            repair = Repair(
                function=failing.kernel.name,
                findings=failing.findings,
                strategy=Strategy.TILED,
                before=describe(self._scan(failing, observation.original.definition)),
                after=replace(
                    describe(report), tiling=splits_of(computation.product.workload, tiling)
                ),
                proof=proof,
                workload=advice.describe_workload(computation),
            )
            return Outcome(repair=repair, text=text)
        raise RepairError(causes[-1])

    def _that_fit(
        self, failing: FailingKernel, observation: originals.Observation, causes: list[str]
    ) -> Iterator[tuple[Tiling, str, ScanReport]]:
        """Best first. Why each of the others does not is added to `causes`."""
        judge, original = self.repairer.judge, observation.original
        room, most_bytes = len(original.definition.encode()), budget_of(judge.limits).shared_bytes
        tilings = self._tilings(observation, most_bytes)
        while tilings:
            tiling = tilings.pop(0)
            code = judge.workers.tvm.generate_patch(observation.computation, tiling)
            text = texts.replacement(code, original.name, original.grid, original.block)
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

    def _tilings(self, observation: originals.Observation, most_shared_bytes: int) -> list[Tiling]:
        judge, original = self.repairer.judge, observation.original
        return judge.workers.beside_tvm(tilings_for)(
            observation.computation.product.workload,
            (original.grid, original.block),
            most_shared_bytes,
            [gpu_of(device, Api.OPENCL) for device in judge.devices],
            self.repairer.seed,
        )

    def _scan(self, failing: FailingKernel, definition: str) -> ScanReport:
        image = failing.program.images[0]
        changed = image._replace(text=image.text.replace(failing.definition or "", definition))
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
