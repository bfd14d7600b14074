"""Find a built module's failing kernels, and write a copy with each one replaced."""

import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from kernelcheck.retuning.batch import Task, settle_all
from kernelcheck.retuning.judging import faults
from kernelcheck.retuning.patching import edits
from kernelcheck.retuning.patching.kernels import Patcher
from kernelcheck.retuning.repairer import RepairOutcome
from kernelcheck.retuning.request import RetuneRequest
from kernelcheck.retuning.runs import repairer_for, report_of, started
from kernelcheck.retuning.shipping.rescan import rescan
from kernelcheck.retuning.worker_messages import BuildTarget
from kernelcheck.scanning.api import read_for
from kernelcheck.scanning.patchable import FailingKernel, failing_kernels, host_halves
from kernelcheck.scanning.pipeline import scan_modules
from kernelcheck.scanning.request import ScanRequest
from kernelcheck.support.files import staged
from kernelcheck.vocabulary.apis import Api
from kernelcheck.vocabulary.errors import InputError, RepairError
from kernelcheck.vocabulary.findings import as_argument
from kernelcheck.vocabulary.repairs import RetuneReport


def retune_built(path: Path, request: RetuneRequest, output: Path) -> RetuneReport:
    hosts = host_halves(path)
    scan = ScanRequest(request.devices, policy=request.budgets, session=request.session)
    modules = read_for([path, *hosts], scan)
    if not any(k.signature for m in modules.values() for p in m.programs for k in p.kernels):
        raise InputError(f"{path}: holds no TVM module with GPU kernels")
    try:
        failing = failing_kernels(path, modules, faults(scan_modules(modules, scan)))
        outcomes = _settle(failing, request) if failing else []
    except RepairError as error:
        names = " ".join(as_argument(device.name) for device in request.devices)
        raise RepairError(
            f"{error}\nfor the target to rebuild with: kernelcheck devices target {names}"
        ) from None
    pairs = zip(failing, outcomes, strict=True)
    replacements = {k.definition.encode(): (o.text or "").encode() for k, o in pairs}
    changes = edits.replacing(path, replacements) if replacements else set()
    with staged(output) as draft:
        draft.write_bytes(edits.rewritten(path.read_bytes(), changes))
        shutil.copymode(path, draft)
        if replacements:
            edits.check_whole(draft)
        after = rescan(draft, request, hosts)
    repaired = {each.kernel.name for each in failing}
    unchanged = dict.fromkeys(each.name for each in after.kernels if each.name not in repaired)
    api = after.kernels[0].api if after.kernels else Api.OPENCL
    return report_of(request, api, outcomes, unchanged, after.findings)


def _settle(failing: Sequence[FailingKernel], request: RetuneRequest) -> list[RepairOutcome]:
    """If one is sure to be refused, no time goes on the others."""
    hopeless = [each for each in failing if each.why_it_cannot_run or each.why_no_source_helps]
    with started(request) as workers:
        repairer = repairer_for(request, BuildTarget(Api.OPENCL), workers)
        patcher = Patcher(repairer, [device.name for device in request.devices])
        tasks = [
            Task(each.place, repr(each), partial(patcher.settle, each))
            for each in hopeless or failing
        ]
        return settle_all(tasks, repairer, request.progress)
