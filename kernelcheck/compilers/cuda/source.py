"""Measure CUDA source: NVRTC to PTX, then ptxas."""

import re
from dataclasses import dataclass

from kernelcheck.compilers.cuda import nvrtc, toolkits
from kernelcheck.compilers.cuda.includes import find_escaping_include
from kernelcheck.compilers.cuda.nvrtc import Nvrtc, NvrtcError
from kernelcheck.compilers.cuda.ptxas import measure_ptx
from kernelcheck.compilers.cuda.refusals import parse_refusal
from kernelcheck.compilers.measurement import (
    Measurement,
    compilation_error,
    foreign_header,
    located,
    unmeasured,
)
from kernelcheck.vocabulary.architecture import Architecture
from kernelcheck.vocabulary.findings import Problem

_ERROR = re.compile(
    r"^(?:(.*)\((\d+)\): )?(?:catastrophic |internal )?error[^:\n]*: (.*)(?:\n.*\n( *)\^)?",
    re.IGNORECASE | re.MULTILINE,
)
_MISSING_HEADER = re.compile(r'(?:cannot|could not) open source file (".*?")')
_HOST_CODE = re.compile(r"<<<|\bcuda(?:Malloc|Memcpy|Launch)|\bint\s+main\s*\(")
_DRIVER_HEADER = re.compile(r"^[ \t]*#include <cuda\.h>", re.MULTILINE)
_KERNEL_START = re.compile(r'^(?=extern "C" __global__ )', re.MULTILINE)
_KERNEL_NAME = re.compile(r"\b(?!__)(\w+)\s*\(")


@dataclass(frozen=True)
class Build:
    """How the source is compiled in earnest."""

    preamble: str = ""
    nvrtc_options: tuple[str, ...] = ()
    ptxas_options: tuple[str, ...] = ()


PLAIN_BUILD = Build(nvrtc_options=("-default-device",))

# What TVM's loader supplies, so that whatever compiles there compiles here.
TVM_BUILD = Build(
    preamble="\n".join(
        [
            "#include <cuda/std/cstdint>",
            *(f"using cuda::std::{u}int{bits}_t;" for u in ("", "u") for bits in (8, 16, 32, 64)),
            "#define __asm__ asm",
            "#define __volatile__ volatile",
            "#define INFINITY __int_as_float(0x7f800000)",
            "struct alignas(64) CUtensorMap_st { unsigned long long opaque[16]; };",
            "typedef struct CUtensorMap_st CUtensorMap;",
            "#line 1\n",
        ]
    ),
    nvrtc_options=(
        *("-default-device", "--device-int128", "--use_fast_math"),
        *(
            f"-D__NV_SILENCE_{side}DEPRECATION_{edge}="
            for side in ("", "HOST_")
            for edge in ("BEGIN", "END")
        ),
    ),
    ptxas_options=("--register-usage-level=10",),
)


def measure_cuda_source(source: str, architecture: Architecture, build: Build) -> Measurement:
    usable = (n for n in nvrtc.installed() if architecture.number in n.architecture_numbers)
    compiler = next(usable, None)
    if compiler is None:
        return toolkits.no_compiler("NVRTC", architecture)
    if header := find_escaping_include(source):
        return foreign_header(header)
    try:
        # The driver's header is for host code only, and NVRTC cannot compile it.
        return _measure(compiler, _DRIVER_HEADER.sub("", source), architecture, build)
    except NvrtcError as error:
        return unmeasured(f"NVRTC failed: {error}", "reinstall NVIDIA's compilers")


def _measure(compiler: Nvrtc, source: str, architecture: Architecture, build: Build) -> Measurement:
    """Take out each kernel that is refused and try again, so that the rest are still measured."""
    problems: dict[str | None, Problem] = {}
    while True:
        result = compiler.compile(build.preamble + source, architecture, *build.nvrtc_options)
        if result.ptx is not None:
            rest = measure_ptx(result.ptx, architecture, *build.ptxas_options)
            return Measurement(rest.usages, (*problems.values(), *rest.problems))
        if excuse := _beyond_nvrtc(source, result.log):
            return excuse
        refused = _refused_kernels(source, result.log)
        is_hopeless = None in refused or refused.keys() <= problems.keys()
        problems = refused | problems
        if is_hopeless:
            return Measurement(problems=tuple(problems.values()))
        source = "".join(
            "\n" * text.count("\n") if kernel in refused else text
            for kernel, text in _split(source)
        )


def _beyond_nvrtc(source: str, log: str) -> Measurement | None:
    """Failures that the real build may not share."""
    if header := _MISSING_HEADER.search(log):
        return foreign_header(header[1])
    if _HOST_CODE.search(source):
        return unmeasured(
            "its source has host code, which NVRTC does not compile",
            "compile it with `nvcc -cubin` and scan the result",
        )
    return None


def _refused_kernels(source: str, log: str) -> dict[str | None, Problem]:
    """The first error in each kernel, and under None the first that is in no kernel."""
    owners = [kernel for kernel, text in _split(source) for _ in text.splitlines()]
    refused: dict[str | None, Problem] = {}
    for file, line, message, caret_indent in _ERROR.findall(log):
        is_in_source = file == nvrtc.SOURCE_NAME and 0 < int(line) <= len(owners)
        kernel = owners[int(line) - 1] if is_in_source else None
        text = located(message, source, int(line), len(caret_indent)) if is_in_source else message
        problem = parse_refusal(message) or compilation_error(text, kernel)
        refused.setdefault(problem.kernel, problem)
    return refused or {None: compilation_error(" ".join(log.split())[:300])}


def _split(source: str) -> list[tuple[str | None, str]]:
    """Cut generated source at each kernel's declaration or definition, which starts a line."""
    preamble, *parts = _KERNEL_START.split(source)
    names = (_KERNEL_NAME.search(part) for part in parts)
    return [(None, preamble), *((n and n[1], part) for n, part in zip(names, parts, strict=True))]
