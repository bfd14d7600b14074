"""Whether the target's processor, system and libraries will take a file."""

import re
from collections.abc import Collection, Container, Iterator

from kernelcheck.vocabulary.findings import Problem, Rule, Severity
from kernelcheck.vocabulary.hosts import Host, HostObject, Linkage
from kernelcheck.vocabulary.library_products import component_of, library_stem
from kernelcheck.vocabulary.releases import JetpackRelease, version_numbers

_NUMBERED_VERSION = re.compile(r"(\w+?)_([0-9]{1,9}(?:\.[0-9]{1,9})*)")


def runs_on(code: HostObject, host: Host) -> bool:
    return (
        code.processor == host.processor
        and host.file_format in (None, code.file_format)
        and (None in (host.system, code.system) or host.system == code.system)
    )


def wrong_host(codes: Collection[HostObject], host: Host) -> Problem:
    built = " and ".join(dict.fromkeys(map(str, codes)))
    reason = f"it is {built}, and the target is {host}; the CUDA version is not the cause"
    remedy = (
        f"build it for the target, in TVM with a host such as llvm's mtriple {host.triple}, "
        "or load it on the machine that it was built for"
    )
    if any(code.is_executable and runs_on(code, host.narrower) for code in codes):
        reason += ", and as a program of its own it runs where the system supports 32-bit code"
        return Problem(Rule.HOST_ARCHITECTURE, Severity.WARNING, reason, remedy)
    return Problem(Rule.HOST_ARCHITECTURE, Severity.ERROR, reason, remedy)


def unusual_host(codes: Collection[HostObject], usual: Host) -> Problem:
    built = " and ".join(dict.fromkeys(map(str, codes)))
    return Problem(
        Rule.HOST_ARCHITECTURE,
        Severity.WARNING,
        f"it is {built}, and this GPU usually comes with {usual}",
        f"build it with a host such as llvm's mtriple {usual.triple}; if this build is meant, as "
        "for testing, say so with --host",
    )


def missing_versions(
    user: str, library: str, needed: Collection[str], present: Collection[str]
) -> Iterator[Problem]:
    """One for each family, such as GLIBC and GLIBCXX. A library with no versions satisfies any."""
    lacking: dict[str, str] = {}
    for version in sorted(set(needed) - set(present) if present else (), key=_parsed):
        lacking[_parsed(version)[0]] = version
    for family, version in lacking.items():
        newest = max((v for v in present if _parsed(v)[0] == family), key=_parsed, default=None)
        has = f"goes up to {newest}" if newest else "does not have it"
        yield _too_old(
            f"{user} needs {version}, and the target's {library} {has}", library, version
        )


def _parsed(version: str) -> tuple[str, tuple[int, ...]]:
    match = _NUMBERED_VERSION.fullmatch(version)
    return (match[1], version_numbers(match[2])) if match else (version, ())


def _too_old(reason: str, library: str, version: str) -> Problem:
    remedy = (
        f"build against the target's sysroot, or upgrade {component_of(library) or library} there"
    )
    return Problem(Rule.SYMBOL_VERSION, Severity.ERROR, reason, remedy, needed=version)


def check_against_jetpack(
    linkage: Linkage, release: JetpackRelease, shipped: Container[str]
) -> Iterator[Problem]:
    """`shipped` are the libraries that come with the file."""
    for library in linkage.needed:
        present = _jetpacks_own(library, release)
        if present and library not in (present, library_stem(library)) and library not in shipped:
            yield Problem(
                Rule.MISSING_LIBRARY,
                Severity.ERROR,
                f"it needs {library}, and JetPack {release.version} has {present}",
                f"build against {component_of(library)} as that release has it",
                needed=library,
            )
    glibc = [_parsed(v) for versions in linkage.needed_versions.values() for v in versions]
    newest = max((numbers for family, numbers in glibc if family == "GLIBC"), default=())
    if newest > version_numbers(release.glibc):
        needs = ".".join(map(str, newest))
        reason = f"it needs GLIBC_{needs}, and JetPack {release.version} has glibc {release.glibc}"
        yield _too_old(reason, "libc.so.6", f"GLIBC_{needs}")


def _jetpacks_own(library: str, release: JetpackRelease) -> str | None:
    """Its name in that release, for the libraries whose names follow from a version."""
    stem, major = library_stem(library), version_numbers(release.cuda)[0]
    numbers = {
        r"libcudart\.so": {10: release.cuda, 11: "11.0"}.get(major, major),
        r"libnvrtc\.so": {10: release.cuda, 11: "11.2"}.get(major, major),
        r"libcublas(?:Lt)?\.so": major,
        r"libcudnn\w*\.so": version_numbers(release.cudnn)[0],
        r"libnv(?:infer\w*|onnxparser|parsers)\.so": version_numbers(release.tensorrt)[0],
    }
    return next(
        (f"{stem}.{n}" for pattern, n in numbers.items() if re.fullmatch(pattern, stem)), None
    )
