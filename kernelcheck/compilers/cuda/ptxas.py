"""Measure PTX with ptxas, the assembler that the driver also uses."""

import re
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from kernelcheck.compilers.cuda import toolkits
from kernelcheck.compilers.cuda.refusals import parse_refusal
from kernelcheck.compilers.measurement import Measurement, compilation_error, unmeasured
from kernelcheck.readers.binary import Region
from kernelcheck.readers.nvidia.cubin import read_cubin
from kernelcheck.readers.nvidia.ptx import declared_usages, without_kernels
from kernelcheck.vocabulary.architecture import Architecture
from kernelcheck.vocabulary.errors import install_command
from kernelcheck.vocabulary.findings import Problem
from kernelcheck.vocabulary.usage import Usage

_TIME_LIMIT_SECONDS = 600
_REFUSED_EXIT_CODES = (255, 0xFFFFFFFF)  # -1, on POSIX and on Windows.
_ERROR = re.compile(r"^ptxas (?:.*?, (line \d+); )?(?:error|fatal) *: (.*)", re.MULTILINE)
_ENTRY = re.compile(r"Compiling entry function '([^']+)'")
_TOO_NEW = re.compile(r"Unsupported \.version (\S+); current version is '(\S+)'")

# Its figure is printed all the same, and is judged against the device's limit, not ptxas's.
_SHARED_OVERFLOW = "uses too much shared data"
_SUMMARY = "Ptx assembly aborted"


@dataclass(frozen=True)
class Ptxas:
    path: Path
    version: tuple[int, int]
    architectures: frozenset[Architecture]


@cache
def installed() -> tuple[Ptxas, ...]:
    """Newest first, since a newer one reads all the PTX that an older one does."""
    paths = [p for kit in toolkits.find_toolkits() for p in kit.find("bin/ptxas", "bin/ptxas.exe")]
    return tuple(sorted(filter(None, map(_identify, paths)), key=lambda p: p.version, reverse=True))


def _identify(path: Path) -> Ptxas | None:
    try:
        version = re.search(r"release (\d+)\.(\d+)", _run(path, "--version").stdout)
        names = re.findall(r"'(sm_\d+[af]?)'", _run(path, "--help").stdout)
    except (OSError, subprocess.TimeoutExpired):
        return None
    if version is None:
        return None
    return Ptxas(
        path, (int(version[1]), int(version[2])), frozenset(map(Architecture.parse, names))
    )


def _run(
    path: Path, *arguments: str, folder: str | None = None
) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [path, *arguments],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        timeout=_TIME_LIMIT_SECONDS,
        check=False,
    )


def oldest_target_from(architecture: Architecture) -> Architecture:
    """`architecture` itself, or the next that an installed ptxas still knows."""
    known = {target for ptxas in installed() for target in ptxas.architectures}
    return min((target for target in known if target >= architecture), default=architecture)


def measure_ptx(text: str, architecture: Architecture, *options: str) -> Measurement:
    first = _assemble(text, architecture, options)
    # Some refusals stop ptxas before it prints any figure. Take those kernels out and go again.
    rest = without_kernels(text, {p.kernel for p in first.problems}) if first.problems else text
    if first.usages or rest == text:
        return first
    second = measure_ptx(rest, architecture, *options)
    return Measurement(second.usages, first.problems + second.problems)


def _assemble(text: str, architecture: Architecture, options: tuple[str, ...]) -> Measurement:
    ptxas = next((p for p in installed() if architecture in p.architectures), None)
    if ptxas is None:
        return toolkits.no_compiler("ptxas", architecture)
    with tempfile.TemporaryDirectory(prefix="kernelcheck-") as folder:
        Path(folder, "code.ptx").write_text(text, encoding="utf-8", newline="")
        arguments = ("-v", f"-arch={architecture}", *options, "code.ptx", "-o", "code.cubin")
        try:
            result = _run(ptxas.path, *arguments, folder=folder)
        except subprocess.TimeoutExpired:
            return unmeasured(f"ptxas took over {_TIME_LIMIT_SECONDS} s", "test it on the device")
        constant_bytes = None if result.returncode else _constant_bytes(Path(folder, "code.cubin"))

    if too_new := _TOO_NEW.search(result.stdout):
        return unmeasured(
            f"it is PTX {too_new[1]}, and the ptxas for {architecture} reads up to {too_new[2]}",
            f"{install_command('cuda')}, or set CUDA_HOME to a newer toolkit",
        )
    if result.returncode and not (
        result.returncode in _REFUSED_EXIT_CODES and _ERROR.search(result.stdout)
    ):
        return unmeasured(f"ptxas crashed (status {result.returncode})", "test it on the device")
    usages = _usages(result.stdout, declared_usages(text), constant_bytes)
    return Measurement(tuple(usages), _problems(result.stdout))


def _constant_bytes(cubin: Path) -> int | None:
    """From sm_90 the log leaves it out."""
    usages = read_cubin(Region.of(cubin.read_bytes())).usages
    return usages[0].constant_bytes if usages else None


def _usages(log: str, declared: dict[str, Usage], constant_bytes: int | None) -> Iterator[Usage]:
    _, *names_and_reports = _ENTRY.split(log)
    for kernel, report in zip(names_and_reports[::2], names_and_reports[1::2], strict=True):
        if used := re.search(r"Used (\d+) registers.*", report):
            # Its own frame, and those of the functions that it calls.
            frame_bytes = max(map(int, re.findall(r"(\d+) bytes stack frame", report)), default=0)
            yield replace(
                declared.get(kernel, Usage(kernel, 0)),
                static_shared_bytes=_number(r"(\d+) bytes smem", used[0]),
                registers=int(used[1]),
                private_bytes=max(frame_bytes, _number(r"(\d+) bytes cumulative stack", used[0])),
                has_open_stack=f"'{kernel}' cannot be statically determined" in log,
                spill_bytes=_number(r"(\d+) bytes spill stores", report),
                constant_bytes=constant_bytes,
                barriers=_number(r"used (\d+) barriers", used[0]),
            )


def _number(pattern: str, text: str) -> int:
    """ptxas leaves out a figure that is zero."""
    match = re.search(pattern, text)
    return int(match[1]) if match else 0


def _problems(log: str) -> tuple[Problem, ...]:
    refusals, others = [], []
    for line, message in _ERROR.findall(log):
        if refusal := parse_refusal(message):
            refusals.append(refusal)
        elif _SHARED_OVERFLOW not in message and _SUMMARY not in message:
            others.append(compilation_error(f"PTX {line}: {message}" if line else message))
    # One mistake sets off many more messages, and a refusal is repeated without its numbers.
    return tuple(refusals or others[:1])
