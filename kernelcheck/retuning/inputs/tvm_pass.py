"""What the pass does with the functions that it has taken out of a module."""

from collections.abc import Callable, Mapping

from kernelcheck.retuning.batch import blamed_on
from kernelcheck.retuning.inputs import modules
from kernelcheck.retuning.judging import Judge, check_checked, clean
from kernelcheck.retuning.repairer import Repairer
from kernelcheck.retuning.request import RetuneRequest
from kernelcheck.retuning.runs import repairer_for, started
from kernelcheck.retuning.targets import choose_target
from kernelcheck.retuning.worker_messages import Extract, Prepared
from kernelcheck.retuning.workers import Workers
from kernelcheck.vocabulary.errors import InputError, LimitError, UsageError
from kernelcheck.vocabulary.findings import Severity
from kernelcheck.vocabulary.repairs import Repair
from kernelcheck.vocabulary.scans import ScanReport

_CAUSES_SHOWN = 3


def check(request: RetuneRequest, extract: Extract) -> dict[str, str]:
    """It changes no function."""
    if unscheduled := [each.name for each in extract.functions if not each.is_scheduled]:
        raise UsageError(
            f"{unscheduled[0]} has no GPU schedule to check; put the pass after the one that "
            "schedules, or give it repair=True"
        )
    with started(request) as workers:
        findings = _scan(extract.ir, _repairer(request, extract, workers).judge).findings
    if errors := [each for each in findings if each.severity is Severity.ERROR]:
        causes = [each.message for each in errors[:_CAUSES_SHOWN]]
        causes += [f"and {len(errors) - len(causes):,} more"] * (len(errors) > len(causes))
        raise LimitError("; ".join(causes), errors)
    check_checked(findings)
    return {}


def repair(
    request: RetuneRequest, on_repair: Callable[[Repair], None] | None, extract: Extract
) -> Mapping[str, str]:
    """The IR of each function that changed."""
    with started(request) as workers:
        repairer = _repairer(request, extract, workers)
        prepared = Prepared(extract.ir, repairer.judge.target, extract.functions)
        report, changed = modules.repair(prepared, request, repairer)
        whole = workers.tvm.assemble(extract.ir, changed, prepared.target)
        check_checked(clean(_scan(whole, repairer.judge)).findings)
    if on_repair:
        for each in report.repairs:
            on_repair(each)
    return changed


def _repairer(request: RetuneRequest, extract: Extract, workers: Workers) -> Repairer:
    target = choose_target(request.devices, request.api, extract.api)
    return repairer_for(request, target, workers)


def _scan(ir: str, judge: Judge) -> ScanReport:
    with blamed_on(InputError, "TVM does not build the module's functions"):
        return judge.build(ir).report
