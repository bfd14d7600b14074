"""Find a built module's failing kernels, and write a copy with each one replaced."""

import re
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from kernelcheck.readers.binary import Region
from kernelcheck.readers.containers import Modules
from kernelcheck.readers.inputs import read_inputs
from kernelcheck.readers.tvm.arguments import Argument, function_of, read_arguments
from kernelcheck.readers.unpacking import Wanted
from kernelcheck.retuning.batch import Task, settle_all
from kernelcheck.retuning.exchange import BuildTarget
from kernelcheck.retuning.functions import Outcome
from kernelcheck.retuning.judging import faults, refuse
from kernelcheck.retuning.patching import containers
from kernelcheck.retuning.patching.kernels import FailingKernel, Patcher
from kernelcheck.retuning.request import Request
from kernelcheck.retuning.runs import repairer_for, started
from kernelcheck.scanning.modules import scan_modules
from kernelcheck.scanning.request import Request as ScanRequest
from kernelcheck.support.files import staged
from kernelcheck.vocabulary.errors import InputError, RepairError
from kernelcheck.vocabulary.findings import Finding, as_argument
from kernelcheck.vocabulary.modules import Api
from kernelcheck.vocabulary.repairs import RetuneReport
from kernelcheck.vocabulary.scans import ScanReport


def retune_built(path: Path, request: Request, output: Path) -> RetuneReport:
    hosts = _host_halves(path)
    modules, before = _scan([path, *hosts], request)
    if not any(k.signature for m in modules.values() for p in m.programs for k in p.kernels):
        raise InputError(f"{path}: holds no TVM module with GPU kernels")
    data = path.read_bytes()
    inside = list(containers.binaries(data))
    binaries = inside + [b for each in hosts for b in containers.binaries(each.read_bytes())]
    try:
        failing = list(_failing_kernels(modules, faults(before), binaries))
        outcomes = _settle(failing, data, inside, request) if failing else []
    except RepairError as error:
        names = " ".join(as_argument(device.name) for device in request.devices)
        raise RepairError(
            f"{error}\nfor the target to rebuild with: kernelcheck devices target {names}"
        ) from None
    pairs = zip(failing, outcomes, strict=True)
    replacements = {(k.definition or "").encode(): (o.text or "").encode() for k, o in pairs}
    with staged(output) as draft:
        draft.write_bytes(containers.patched(data, replacements))
        shutil.copymode(path, draft)
        _, after = _scan([draft, *hosts], request)
        refuse(faults(after))
    repaired = {each.kernel.name for each in failing}
    return RetuneReport(
        output=str(output),
        api=after.kernels[0].api if after.kernels else Api.OPENCL,
        devices=tuple(device.name for device in request.devices),
        repairs=tuple(each.repair for each in outcomes if each.repair),
        unchanged=tuple(dict.fromkeys(k.name for k in after.kernels if k.name not in repaired)),
        warnings=tuple(replace(each, input=str(output)) for each in after.findings),
    )


def _host_halves(path: Path) -> list[Path]:
    """An unpacked export has its kernels in devc.o, and their launches and shapes in lib0.o."""
    if not path.stem.endswith("devc"):
        return []
    prefix = re.escape(path.stem.removesuffix("devc"))
    names = re.compile(rf"(?:{prefix})?lib\d+{re.escape(path.suffix)}")
    return sorted(each for each in path.parent.iterdir() if names.fullmatch(each.name))


def _scan(paths: Sequence[Path], request: Request) -> tuple[Modules, ScanReport]:
    modules = read_inputs(paths, Wanted(), request.session.cache)
    return modules, scan_modules(modules, ScanRequest(request.devices, session=request.session))


def _failing_kernels(
    modules: Modules, findings: Sequence[Finding], binaries: Sequence[Region]
) -> Iterator[FailingKernel]:
    left = dict.fromkeys(findings)
    for origin, module in modules.items():
        kernels = [(p, k) for p in module.programs for k in p.kernels if k.signature]
        counts = Counter(function_of(kernel.name) for _, kernel in kernels)
        for program, kernel in kernels:
            place = (origin.input, origin.member, kernel.name)
            if own := tuple(f for f in findings if (f.input, f.member, f.kernel) == place):
                left = {each: None for each in left if each not in own}
                failing = FailingKernel(
                    kernel, program, own, None, counts[function_of(kernel.name)]
                )
                yield replace(failing, arguments=_arguments(failing, binaries))
    for finding in left:
        raise RepairError(f"no change of source gets past [{finding.rule}] {finding.message}")


def _arguments(failing: FailingKernel, binaries: Sequence[Region]) -> tuple[Argument, ...] | None:
    """From the binary that holds it, or else from the only other that has such a function."""
    function, definition = function_of(failing.kernel.name), failing.definition
    own = [each for each in binaries if definition and each.contains(definition.encode())]
    for suspects in (own, binaries):
        if found := {*filter(None, (read_arguments(each, function) for each in suspects))}:
            return found.pop() if len(found) == 1 else None
    return None


def _settle(
    failing: Sequence[FailingKernel], data: bytes, inside: Sequence[Region], request: Request
) -> list[Outcome]:
    """If one is sure to be refused, no time goes on the others."""
    if not (hopeless := [k for k in failing if k.why_it_cannot_run or k.why_no_source_helps]):
        if len({(k.definition, k.kernel) for k in failing}) > len({k.definition for k in failing}):
            raise RepairError(
                "one kernel's source is launched in two ways; retune each module alone"
            )
        containers.check_patchable(
            data, inside, [(each.definition or "").encode() for each in failing]
        )
    with started(request) as workers:
        repairer = repairer_for(request, BuildTarget(Api.OPENCL), workers)
        patcher = Patcher(repairer, [device.name for device in request.devices])
        tasks = [
            Task(each.place, repr(each), partial(patcher.settle, each))
            for each in hopeless or failing
        ]
        return settle_all(tasks, repairer, request.progress)
