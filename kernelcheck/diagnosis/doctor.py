"""What is installed here, and what each part makes checkable."""

from collections.abc import Iterator, Sequence
from importlib import metadata

from kernelcheck.compilers.cuda import nvcc, nvrtc, ptxas
from kernelcheck.compilers.cuda.compiler import Compiler
from kernelcheck.compilers.session import Session
from kernelcheck.devices.local import probe
from kernelcheck.support.processes import PROCESSES
from kernelcheck.support.worker import WorkerError
from kernelcheck.vocabulary.api_traits import traits_of
from kernelcheck.vocabulary.diagnoses import Ability
from kernelcheck.vocabulary.errors import install_command
from kernelcheck.vocabulary.preprocessing import SEALED


def abilities() -> list[Ability]:
    cuda, session = install_command("cuda"), Session()
    cuda_and_cpp = f"{cuda}, and install a C++ compiler"
    with PROCESSES:
        working = [each for each in nvcc.installed(session) if _works(each, session)]
        compilers = [
            Ability("ptxas", _describe(ptxas.installed(session)), "PTX", cuda),
            Ability("NVRTC", _describe(nvrtc.installed(session)), "CUDA source, with ptxas", cuda),
            Ability("nvcc", _describe(working), "CUDA source with host code", cuda_and_cpp),
        ]
    return [
        Ability("libclang", _versions("libclang"), "OpenCL source", "pip install libclang"),
        *compilers,
        Ability("TVM", _versions("apache-tvm"), "repairs, by retune", install_command("tvm")),
        Ability(
            "PyOpenCL",
            _versions("pyopencl"),
            "OpenCL devices, and the proof of a repair",
            install_command("opencl"),
        ),
        Ability("CUDA bindings", _versions("pycuda", "cuda-bindings"), "CUDA devices", cuda),
        *_devices(),
    ]


def _works(compiler: Compiler, session: Session) -> bool:
    try:
        target = min(compiler.architectures)
        return nvcc.compile_to_ptx(compiler, "\n", target, SEALED, session).ptx is not None
    except (nvcc.UnusableError, WorkerError, ValueError):
        return False


def _describe(compilers: Sequence[Compiler]) -> str | None:
    each = (
        f"{c} ({min(c.architectures)} to sm_{max(c.architectures).number})"
        for c in compilers
        if c.architectures
    )
    return ", ".join(dict.fromkeys(each)) or None


def _versions(*packages: str) -> str | None:
    found = (each for name in packages for each in list(metadata.distributions(name=name))[:1])
    return ", ".join(f"{each.name} {each.version}" for each in found) or None


def _devices() -> Iterator[Ability]:
    found = probe()
    for status in found.statuses:
        names = ", ".join(
            device.name for device in found.devices if status.api in device.local_numbers
        )
        driver = traits_of(status.api).driver
        needs = f"; it needs {driver.supplier}" if driver and status.has_bindings else ""
        what = f"{status.api.label} code with --device local and --live"
        yield Ability(f"{status.api.label} devices", names or None, what, status.message + needs)
