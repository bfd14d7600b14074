"""Repair every failing function of a module, and write the result."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from kernelcheck.readers.inputs import read_module
from kernelcheck.retuning import request
from kernelcheck.retuning.functions import Build, Repairer
from kernelcheck.retuning.judging import obstacles
from kernelcheck.retuning.tvm_worker import TvmWorker
from kernelcheck.scanning.modules import scan_modules
from kernelcheck.scanning.request import Request
from kernelcheck.support.files import staged
from kernelcheck.support.processes import PROCESSES
from kernelcheck.support.worker import WorkerError
from kernelcheck.vocabulary.devices import Device
from kernelcheck.vocabulary.errors import InputError, KernelcheckError, RepairError, UsageError
from kernelcheck.vocabulary.findings import Finding, Rule, Severity
from kernelcheck.vocabulary.modules import Api
from kernelcheck.vocabulary.origins import Origin
from kernelcheck.vocabulary.repairs import RetuneReport

_TILING_RULES = {Rule.SHARED_MEMORY, Rule.THREADS_PER_BLOCK, Rule.BLOCK_SIZE, Rule.REGISTERS}


def repair_module(
    name: str, ir: str, devices: Sequence[Device], output: Path, api: Api | None, triple: str | None
) -> RetuneReport:
    with PROCESSES, TvmWorker() as tvm:
        with _blamed_on(UsageError, "TVM does not start"):
            tvm.start()
        with _blamed_on(InputError, f"{name}: cannot be retuned"):
            declared_api = tvm.declared_api(ir)
            target = request.choose_target(api or declared_api, devices, triple)
            repairer = Repairer(name, target, devices, tvm)
            original = repairer.build(ir)
        _check_repairable(original)

        functions = list(dict.fromkeys(call.function for call in original.code.calls))
        repairs = {}
        for function in filter(original.findings_of, functions):
            with _blamed_on(RepairError, f"{function} was not repaired"):
                repairs[function] = repairer.repair(original, function)

        with _blamed_on(UsageError, f"{output}: was not written"):
            replacements = {function: new_ir for function, (new_ir, _) in repairs.items()}
            result = repairer.build(tvm.replace_functions(ir, replacements, target))
            _write(result, repairer, output)
    return RetuneReport(
        output=str(output),
        api=target.api,
        devices=tuple(device.name for device in devices),
        repairs=tuple(repair for _, repair in repairs.values()),
        unchanged=tuple(function for function in functions if function not in repairs),
        warnings=result.report.findings,
    )


@contextmanager
def _blamed_on(kind: type[KernelcheckError], subject: str) -> Iterator[None]:
    """Say which step failed, for errors that only give a cause."""
    try:
        yield
    except WorkerError as error:
        raise kind(f"{subject}: {error}") from error
    except RepairError as error:
        raise RepairError(f"{subject}: {error}") from error


def _check_repairable(original: Build) -> None:
    for finding in obstacles(original.report):
        if finding.severity is Severity.UNCHECKED:
            raise UsageError(f"cannot tell what fits: {finding.message}; {finding.remedy}")
        if finding.rule not in _TILING_RULES:
            raise RepairError(
                f"a tighter tiling does not repair this: {finding.message}; {finding.remedy}"
            )


def _write(result: Build, repairer: Repairer, output: Path) -> None:
    _check_clean(obstacles(result.report))
    with staged(output) as draft:
        if output.suffix == request.IR_SUFFIX:
            draft.write_text(result.ir, encoding="utf-8")
        else:
            repairer.tvm.export(result.ir, repairer.target, draft)
            # Launches that cannot be read back from this host's code were judged from the IR.
            modules = {Origin(str(output)): read_module(draft)}
            exported = scan_modules(modules, Request(tuple(repairer.devices)))
            _check_clean([f for f in exported.findings if f.severity is Severity.ERROR])


def _check_clean(findings: Sequence[Finding]) -> None:
    if findings:
        raise RepairError(f"the rebuilt module does not scan clean: {findings[0].message}")
