"""Repair a MetaSchedule database, so that the best record of each workload fits."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from kernelcheck.readers.meta_schedule import Database, TuningRecord, best_first, write_database
from kernelcheck.retuning.batch import Task, blamed_on, settle_all
from kernelcheck.retuning.judging import Build, Judge, check_checked, clean
from kernelcheck.retuning.repairer import Failure, Repairer, RepairOutcome, repair_of
from kernelcheck.retuning.request import RetuneRequest
from kernelcheck.retuning.runs import repairer_for, report_of, started, unrepaired
from kernelcheck.retuning.search.candidates import Candidate
from kernelcheck.retuning.targets import api_in_common, choose_target
from kernelcheck.retuning.worker_messages import GeneratedCode, Recovered, TunedWorkload
from kernelcheck.support.files import staged_folder
from kernelcheck.tilings.workloads import Tiling
from kernelcheck.vocabulary.apis import Api
from kernelcheck.vocabulary.errors import InputError, RepairError
from kernelcheck.vocabulary.findings import Finding, Problem, Rule, Severity
from kernelcheck.vocabulary.modules import Module
from kernelcheck.vocabulary.repairs import Proof, RetuneReport

_CPU_KINDS = ("llvm", "c", "hexagon")
_NOT_RUN = Proof(
    method="none: it is the database's own record, and its tensor cores cannot be run here",
    largest_error=None,
)


@dataclass(frozen=True)
class _Rivals:
    workload: TunedWorkload
    records: Sequence[TuningRecord]
    """Best first."""


def retune_database(database: Database, request: RetuneRequest, output: Path) -> RetuneReport:
    with started(request) as workers:
        with blamed_on(InputError, f"{request.input_name}: cannot be retuned"):
            workloads = workers.tvm.read_workloads(database.workloads)
        if not (contests := _contests(database, workloads)):
            raise InputError(f"{request.input_name}: has no valid record for a GPU")
        kind = contests[0].records[0].target_kind
        own_api = api_in_common(request.devices, next((a for a in Api if a == kind), None))
        target = choose_target(request.devices, request.api, own_api)
        repairer = repairer_for(request, target, workers)
        tasks = [Task(c.workload.name, repr(c), partial(_settle, c, repairer)) for c in contests]
        outcomes = settle_all(tasks, repairer, request.progress)

        dropped = {number for outcome in outcomes for number in outcome.dropped_lines}
        lines = [each.line for each in database.records if each.line_number not in dropped]
        lines += [outcome.text for outcome in outcomes if outcome.text]
        with blamed_on(InputError, f"{request.input_name}: cannot be retuned"):
            warnings = _as_tvm_applies_it(workloads, contests, lines, repairer.judge)
    with staged_folder(output) as draft:
        write_database(draft, database.workloads, lines)
    return report_of(request, target.api, outcomes, unrepaired(tasks, outcomes), warnings)


def _contests(database: Database, workloads: Sequence[TunedWorkload]) -> list[_Rivals]:
    pooled = defaultdict(list)
    for record in best_first(database.records):
        pooled[workloads[record.workload].first_equal].append(record)
    return [
        _Rivals(workloads[number], records)
        for number, records in sorted(pooled.items())
        if records[0].target_kind not in _CPU_KINDS
    ]


def _as_tvm_applies_it(
    workloads: Sequence[TunedWorkload], contests: Sequence[_Rivals], lines: list[str], judge: Judge
) -> list[Finding]:
    """The warnings that remain. Raises unless TVM loads it, and what TVM picks scans clean."""
    judged = {each.workload.name for each in contests}
    pairs = zip(workloads, judge.workers.tvm.apply_best(workloads, lines), strict=True)
    irs = [ir for workload, ir in pairs if ir and workload.name in judged]
    return [finding for ir in irs for finding in clean(judge.build(ir).report).findings]


def _settle(rivals: _Rivals, repairer: Repairer) -> RepairOutcome:
    judge, workload = repairer.judge, rivals.workload
    before = _build(*_generated(workload, rivals.records[0], judge), judge)
    if not before.causes:
        return RepairOutcome()
    plain = judge.workers.tvm.recover(workload.plain_ir)
    recovered = Recovered(workload.plain_ir, plain.workload, _tiling(before.ir, judge))
    failure = Failure(workload.name, before, recovered)
    numbers = [each.line_number for each in rivals.records]
    for rank, record in enumerate(rivals.records[1:], 1):
        ir, code = _generated(workload, record, judge)
        if _may_fit(code, judge) and not (build := _build(ir, code, judge)).causes:
            is_runnable = '"Tensorize"' not in record.line
            proof = repairer.prover.prove(ir, workload.plain_ir) if is_runnable else _NOT_RUN
            repair = repair_of(failure, Candidate(_tiling(ir, judge), build), proof)
            return RepairOutcome(repair=repair, dropped_lines=(*numbers[:rank],))
    return replace(_with_a_new_record(rivals, failure, repairer), dropped_lines=(*numbers,))


def _with_a_new_record(rivals: _Rivals, failure: Failure, repairer: Repairer) -> RepairOutcome:
    tvm, workload = repairer.judge.workers.tvm, rivals.workload
    chosen, timing = repairer.best(failure.recovered)
    assert chosen.recipe
    line = tvm.record(workload, rivals.records[0].line, chosen.recipe)
    # What is proved is what TVM makes of the line.
    proof = repairer.prover.prove(tvm.apply_record(workload, line), workload.plain_ir)
    return RepairOutcome(repair=repair_of(failure, chosen, proof, timing), text=line)


def _generated(
    workload: TunedWorkload, record: TuningRecord, judge: Judge
) -> tuple[str, GeneratedCode | str]:
    ir = judge.workers.tvm.apply_record(workload, record.line)
    return ir, judge.workers.tvm.try_to_generate(ir, judge.target)


def _build(ir: str, code: GeneratedCode | str, judge: Judge) -> Build:
    if isinstance(code, str):
        reason = f"TVM generates no {judge.target.api.label} code from it: {code}"
        refusal = Problem(Rule.COMPILATION, Severity.ERROR, reason, "tune it for this API")
        return Build(ir, judge.scan_module(Module(gaps=(refusal,))))
    build = Build(ir, judge.scan(code))
    check_checked(build.obstacles)
    return build


def _may_fit(code: GeneratedCode | str, judge: Judge) -> bool:
    """It spares the compiler most of a long database."""
    if isinstance(code, str) or not code.calls:
        return False
    threads = max(call.launch.least_threads for call in code.calls)
    pairs = [(threads, limits.max_threads_per_block) for limits in judge.limits]
    pairs += [(code.shared_bytes, limits.shared_bytes_per_block) for limits in judge.limits]
    return all(limit is None or used <= limit for used, limit in pairs)


def _tiling(ir: str, judge: Judge) -> Tiling | None:
    try:
        return judge.workers.tvm.recover(ir).tiling
    except RepairError:  # It is tensorised.
        return None
