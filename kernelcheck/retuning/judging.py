"""Generated code, put through the same compilers and rules as a scanned file."""

from collections.abc import Sequence

from kernelcheck.readers.tvm.device_modules import opencl_programs
from kernelcheck.retuning.exchange import GeneratedCode
from kernelcheck.scanning.modules import scan_modules
from kernelcheck.scanning.request import Request
from kernelcheck.vocabulary.devices import Device
from kernelcheck.vocabulary.findings import Finding, Rule, Severity
from kernelcheck.vocabulary.modules import Api, CodeKind, Image, Kernel, Module, Program
from kernelcheck.vocabulary.origins import Origin
from kernelcheck.vocabulary.scans import ScanReport


def judge(name: str, code: GeneratedCode, api: Api, devices: Sequence[Device]) -> ScanReport:
    signatures = {call.kernel: call.signature for call in code.calls}
    kernels = tuple(
        Kernel(
            kernel, tuple(call.launch for call in code.calls if call.kernel == kernel), signature
        )
        for kernel, signature in signatures.items()
    )
    if api is Api.OPENCL:
        programs = opencl_programs(code.source, kernels)
    else:
        programs = (Program(api, (Image(CodeKind.TVM_CUDA_SOURCE, code.source),), kernels),)
    return scan_modules({Origin(name): Module(programs)}, Request(tuple(devices)))


def obstacles(report: ScanReport) -> list[Finding]:
    """All but the warnings that a launch survives. Shared memory that may overflow is repaired."""
    return [
        finding
        for finding in report.findings
        if finding.severity is not Severity.WARNING or finding.rule is Rule.SHARED_MEMORY
    ]
