"""Repair every failing function of a module, and write the result."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from kernelcheck.readers.inputs import read_module
from kernelcheck.retuning.batch import Task, blamed_on, settle_all
from kernelcheck.retuning.exchange import Source
from kernelcheck.retuning.judging import Judge, check_repairable, obstacles
from kernelcheck.retuning.request import IR_SUFFIX, SCRIPT_SUFFIX, Request
from kernelcheck.retuning.runs import repairer_for, report_of, started
from kernelcheck.retuning.targets import choose_target
from kernelcheck.support.files import staged
from kernelcheck.vocabulary.errors import InputError, RepairError, UsageError
from kernelcheck.vocabulary.findings import Finding, Severity
from kernelcheck.vocabulary.repairs import RetuneReport
from kernelcheck.vocabulary.scans import ScanReport


def retune_module(source: Source, request: Request) -> RetuneReport:
    with started(request) as workers:
        with blamed_on(InputError, f"{request.input_name}: cannot be retuned"):
            choose = partial(choose_target, request.devices, request.host_triple, request.api)
            prepared = workers.tvm.prepare(source, choose)
        if not prepared.functions:
            raise InputError(f"{request.input_name}: has no function that runs on a GPU")
        repairer = repairer_for(request, prepared.target, workers)
        tasks = [Task(f.name, repr(f), partial(repairer.settle, f)) for f in prepared.functions]
        outcomes = settle_all(tasks, repairer, request.progress)

        with blamed_on(UsageError, f"{request.output or 'the module'}: was not built"):
            pairs = zip(tasks, outcomes, strict=True)
            changed = {task.name: outcome.ir for task, outcome in pairs if outcome.ir}
            ir = workers.tvm.assemble(prepared.ir, changed, prepared.target)
            scanned = _finish(ir, repairer.judge, request.output)
    return report_of(request, prepared.target.api, tasks, outcomes, scanned.findings, ir)


def _finish(ir: str, judge: Judge, output: Path | None) -> ScanReport:
    """The whole module is scanned once more, and only then moved into place."""
    if output is None:
        return _clean(judge.build(ir).report)
    with staged(output) as draft:
        if output.suffix == IR_SUFFIX:
            draft.write_text(ir, encoding="utf-8")
        elif output.suffix == SCRIPT_SUFFIX:
            judge.workers.tvm.write_script(ir, draft)
        else:
            return _export(ir, judge, draft)
        return _clean(judge.build(ir).report)


def _export(ir: str, judge: Judge, draft: Path) -> ScanReport:
    report = _clean(judge.scan(judge.workers.tvm.export(ir, judge.target, draft)))
    # Launches that cannot be read back from this host's code have just been judged from the IR.
    exported = judge.scan_module(read_module(draft))
    _refuse([each for each in exported.findings if each.severity is Severity.ERROR])
    return report


def _clean(report: ScanReport) -> ScanReport:
    check_repairable(obstacles(report))
    _refuse(obstacles(report))
    return report


def _refuse(findings: Sequence[Finding]) -> None:
    if findings:
        raise RepairError(f"the rebuilt module does not scan clean: {findings[0].message}")
