"""Measure CUDA source: NVRTC to PTX, then ptxas."""

import re
from collections.abc import Iterator
from dataclasses import replace

from kernelcheck.compilers.cuda import nvrtc, toolkits
from kernelcheck.compilers.cuda.builds import Build
from kernelcheck.compilers.cuda.includes import find_escaping_include
from kernelcheck.compilers.cuda.kernel_spans import find_kernels, without_kernels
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
from kernelcheck.vocabulary.findings import Problem, Rule, Severity

_ERROR = re.compile(
    r"^(?:(.*)\((\d+)\): )?(?:catastrophic |internal )?error[^:\n]*: (.*)(?:\n.*\n( *)\^)?",
    re.IGNORECASE | re.MULTILINE,
)
_MISSING_HEADER = re.compile(r'(?:cannot|could not) open source file (".*?")')
_HOST_CODE = re.compile(r"<<<|\bcuda(?:Malloc|Memcpy|Launch)|\bint\s+main\s*\(")
_DRIVER_HEADER = re.compile(r"^[ \t]*#include <cuda\.h>", re.MULTILINE)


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
            unseen = _uninstantiated(source, rest) if rest.usages else ()
            return Measurement(rest.usages, (*problems.values(), *rest.problems, *unseen))
        if excuse := _beyond_nvrtc(source, result.log):
            return excuse
        if build.implicit_headers and "is undefined" in result.log:
            build = replace(build, preamble=build.implicit_headers, implicit_headers="")
            continue
        refused = _refused_kernels(source, result.log)
        is_hopeless = None in refused or refused.keys() <= problems.keys()
        problems = refused | problems
        if is_hopeless:
            return Measurement(problems=tuple(problems.values()))
        source = without_kernels(source, refused)


def _uninstantiated(source: str, measurement: Measurement) -> Iterator[Problem]:
    for name in dict.fromkeys(span.name for span in find_kernels(source) if span.is_template):
        if not any(f"{len(name)}{name}I" in usage.kernel for usage in measurement.usages):
            yield Problem(
                Rule.UNSUPPORTED,
                Severity.UNCHECKED,
                "it is a template that this file does not instantiate",
                "instantiate it explicitly, or scan the compiled code",
                name,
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
    owners = {line: span.name for span in find_kernels(source) for line in span.lines}
    refused: dict[str | None, Problem] = {}
    for file, line, message, caret_indent in _ERROR.findall(log):
        is_in_source = file == nvrtc.SOURCE_NAME
        kernel = owners.get(int(line)) if is_in_source else None
        text = located(message, source, int(line), len(caret_indent)) if is_in_source else message
        problem = parse_refusal(message) or compilation_error(text, kernel)
        refused.setdefault(kernel, problem)
    return refused or {None: compilation_error(" ".join(log.split())[:300])}
