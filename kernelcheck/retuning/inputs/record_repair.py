"""Find and prove a tiling that one of AutoTVM's templates can take.

The old TVM that has those templates is not at hand. What is compiled and run is the same tiling
under today's TVM, whose launch sizes and shared memory are the same.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from kernelcheck.readers.autotvm.kernels import kernel_name, program_of
from kernelcheck.readers.autotvm.records import Record, parse_record
from kernelcheck.readers.autotvm.templates import TunedConvolution, may_be_swapped, read_convolution
from kernelcheck.retuning.inputs.records import with_tiling
from kernelcheck.retuning.judging import Build, obstacles
from kernelcheck.retuning.repairer import Failure, Repairer, RepairOutcome, repair_of
from kernelcheck.retuning.request import RetuneRequest
from kernelcheck.retuning.search.annealing import smallest
from kernelcheck.retuning.search.candidates import Candidate, Proposer
from kernelcheck.retuning.search.tiling_space import Space
from kernelcheck.retuning.worker_messages import Recipe, Recovered
from kernelcheck.rules.catalogue.kernel_image import api_for_tiling
from kernelcheck.scanning.pipeline import scan_modules
from kernelcheck.scanning.request import ScanRequest
from kernelcheck.tilings.workloads import Tiling
from kernelcheck.vocabulary.apis import Api
from kernelcheck.vocabulary.errors import RepairError
from kernelcheck.vocabulary.modules import Module
from kernelcheck.vocabulary.origins import Origin
from kernelcheck.vocabulary.repairs import Strategy
from kernelcheck.vocabulary.scans import ScanReport

_BATCH_AXIS, _REDUCTION_AXES = 0, (4, 5, 6)


def api_of(record: Record, request: RetuneRequest) -> Api:
    return request.api or record.api or Api.CUDA


def scan_records(records: Sequence[Record], request: RetuneRequest) -> ScanReport:
    module = Module(tuple(program_of(each, api_of(each, request)) for each in records))
    return scan_modules(
        {Origin(request.input_name): module}, ScanRequest(request.devices, policy=request.budgets)
    )


@dataclass(frozen=True)
class TemplateRepairer:
    repairer: Repairer
    request: RetuneRequest

    def replace_with(self, failed: Record, survivor: Record) -> RepairOutcome:
        failure, tiling = self._failure(failed), read_convolution(survivor).tiling
        plain_ir = failure.recovered.plain_ir
        ir = self.repairer.judge.workers.tvm.schedule(plain_ir, Recipe(Strategy.TILED, tiling))
        chosen = Candidate(tiling, Build(ir, scan_records([survivor], self.request)))
        return RepairOutcome(
            repair=repair_of(failure, chosen, self.repairer.prover.prove(ir, plain_ir))
        )

    def retile(self, failed: Record) -> RepairOutcome:
        return self._with_a_new_record(failed, self._failure(failed))

    def tile(self, untiled: Record) -> RepairOutcome:
        return self._with_a_new_record(untiled, self._failure(untiled)._replace(build=None))

    def _failure(self, record: Record) -> Failure:
        tuned = read_convolution(record)
        # Only two types can be built from shapes. The search counts the record's own bytes.
        is_narrow = max(each.element_bytes for each in tuned.workload.operands) <= 2
        shapes = replace(tuned.convolution, dtype="float16" if is_narrow else "float32")
        plain_ir = self.repairer.judge.workers.tvm.plain_convolution(shapes)
        before = Build(plain_ir, scan_records([record], self.request))
        recovered = Recovered(plain_ir, tuned.workload, tuned.tiling)
        return Failure(kernel_name(record), before, recovered)

    def _with_a_new_record(self, record: Record, failure: Failure) -> RepairOutcome:
        chosen, timing = self.repairer.chosen(self._candidates(record, failure))
        assert chosen.tiling
        line = with_tiling(record, chosen.tiling)
        proof = self.repairer.prover.prove(chosen.build.ir, failure.recovered.plain_ir)
        as_recorded = Build(chosen.build.ir, self._scan_line(line, record))
        repair = repair_of(failure, replace(chosen, build=as_recorded), proof, timing)
        return RepairOutcome(repair=repair, text=line)

    def _candidates(self, record: Record, failure: Failure) -> list[Candidate]:
        tuned, api = read_convolution(record), api_of(record, self.request)
        limits = [device.limits(api_for_tiling(api, device)) for device in self.request.devices]
        proposer = Proposer(self.repairer.judge, self.repairer.seed, [*filter(None, limits)])
        least = _least(tuned)
        for fixed_axes, start in _starts(record, tuned):
            space = Space(tuned.workload, frozenset({_BATCH_AXIS, *fixed_axes}), True, least)
            recovered = replace(failure.recovered, tiling=start if failure.build else None)
            if found := proposer.tiled(recovered, space, self.repairer.candidates_wanted):
                return found
        in_the_way = obstacles(self._scan_line(with_tiling(record, least), record))
        cause = "".join(f"; the smallest fails [{f.rule}] {f.reason}" for f in in_the_way[:1])
        raise RepairError(f"no tiling of its template was found to fit{cause}")

    def _scan_line(self, line: str, like: Record) -> ScanReport:
        return scan_records([parse_record(line, like.line_number)], self.request)


def _least(tuned: TunedConvolution) -> Tiling:
    least = smallest(tuned.workload)
    return least if tuned.template.sum_knobs else least._replace(reduction=tuned.tiling.reduction)


def _starts(record: Record, tuned: TunedConvolution) -> Iterator[tuple[tuple[int, ...], Tiling]]:
    """Each search's fixed axes, and its first tiling."""
    if not may_be_swapped(record, tuned):
        yield () if tuned.template.sum_knobs else _REDUCTION_AXES, tuned.tiling
        return
    # With the two knobs equal, every release builds the same kernel.
    channels, rows, columns = tuned.tiling.reduction
    for taps in dict.fromkeys((rows if rows == columns else 1, 1)):
        yield _REDUCTION_AXES[1:], tuned.tiling._replace(reduction=(channels, taps, taps))
