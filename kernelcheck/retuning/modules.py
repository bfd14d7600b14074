"""Repair every failing function of a module, and write the result."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from kernelcheck.readers.inputs import read_module
from kernelcheck.readers.meta_schedule import Database
from kernelcheck.retuning.batch import Task, blamed_on, settle_all
from kernelcheck.retuning.exchange import Prepared, Source
from kernelcheck.retuning.functions import Repairer
from kernelcheck.retuning.judging import Judge, clean, refuse
from kernelcheck.retuning.request import IR_SUFFIX, SCRIPT_SUFFIX, Request
from kernelcheck.retuning.runs import repairer_for, report_of, started
from kernelcheck.retuning.targets import choose_target
from kernelcheck.retuning.workers import Workers
from kernelcheck.support.files import staged
from kernelcheck.vocabulary.errors import InputError, UsageError
from kernelcheck.vocabulary.findings import Severity
from kernelcheck.vocabulary.repairs import RetuneReport
from kernelcheck.vocabulary.scans import ScanReport


def retune_module(source: Source, request: Request, database: Database | None) -> RetuneReport:
    with started(request) as workers:
        prepared = prepare(source, request, database, workers)
        return repair(prepared, request, repairer_for(request, prepared.target, workers))


def prepare(
    source: Source, request: Request, database: Database | None, workers: Workers
) -> Prepared:
    with blamed_on(InputError, f"{request.input_name}: cannot be retuned"):
        choose = partial(choose_target, request.devices, request.host_triple, request.api)
        prepared = workers.tvm.prepare(source, choose, database)
    if not prepared.functions:
        raise InputError(f"{request.input_name}: has no function that runs on a GPU")
    if database and not prepared.from_database:
        raise UsageError(
            f"{database.folder}: has a record for none of the functions of "
            f"{request.input_name}; was it tuned for this model, with these shapes?"
        )
    return prepared


def repair(prepared: Prepared, request: Request, repairer: Repairer) -> RetuneReport:
    """The whole module is scanned once more, and only then moved into place."""
    judge, output, ir = repairer.judge, request.output, None
    tasks = [Task(f.name, repr(f), partial(repairer.settle, f)) for f in prepared.functions]
    outcomes = settle_all(tasks, repairer, request.progress)
    changed = {task.name: each.ir for task, each in zip(tasks, outcomes, strict=True) if each.ir}
    with blamed_on(UsageError, f"{output or 'the module'}: was not built"):
        if output and output.suffix not in (IR_SUFFIX, SCRIPT_SUFFIX):
            scanned = _export(prepared.ir, changed, judge, output)
        else:
            ir = judge.workers.tvm.assemble(prepared.ir, changed, judge.target)
            scanned = clean(judge.build(ir).report)
            if output:
                _write_ir(ir, judge, output)
    report = report_of(request, judge.target.api, tasks, outcomes, scanned.findings)
    return replace(report, from_database=prepared.from_database, ir=None if output else ir)


def _write_ir(ir: str, judge: Judge, output: Path) -> None:
    with staged(output) as draft:
        if output.suffix == IR_SUFFIX:
            draft.write_text(ir, encoding="utf-8")
        else:
            judge.workers.tvm.write_script(ir, draft)


def _export(ir: str, changed: Mapping[str, str], judge: Judge, output: Path) -> ScanReport:
    with staged(output) as draft:
        report = clean(judge.scan(judge.workers.tvm.export(ir, changed, judge.target, draft)))
        # Launches that cannot be read back from this host's code have just been judged from the IR.
        exported = judge.scan_module(read_module(draft))
        refuse([each for each in exported.findings if each.severity is Severity.ERROR])
    return report
