"""Generated code, put through the same compilers and rules as a scanned file."""

from collections.abc import Sequence

from kernelcheck.readers.tvm.device_modules import opencl_programs
from kernelcheck.retuning.exchange import GeneratedCode
from kernelcheck.scanning.modules import scan_modules
from kernelcheck.vocabulary.devices import Device
from kernelcheck.vocabulary.modules import Api, CodeKind, Image, Module, Program
from kernelcheck.vocabulary.scans import ScanReport


def judge(name: str, code: GeneratedCode, api: Api, devices: Sequence[Device]) -> ScanReport:
    kernels = tuple(dict.fromkeys(call.kernel for call in code.calls))
    if api is Api.OPENCL:
        programs = opencl_programs(code.source, kernels)
    else:
        programs = (Program(api, (Image(CodeKind.TVM_CUDA_SOURCE, code.source),), kernels),)
    return scan_modules({name: Module(programs)}, devices)
