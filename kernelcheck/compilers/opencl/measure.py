"""Measure an OpenCL program as a given device would compile it."""

import re
from dataclasses import replace

from kernelcheck.compilers.measurement import (
    Measurement,
    compilation_error,
    located,
    located_in_header,
    missing_header,
    unmeasured,
)
from kernelcheck.compilers.opencl import front_end
from kernelcheck.compilers.opencl.front_end import Dialect, Unit
from kernelcheck.compilers.opencl.kernels import measure_kernels
from kernelcheck.vocabulary.findings import Cause, Problem, Rule, Severity
from kernelcheck.vocabulary.limits import Extensions
from kernelcheck.vocabulary.preprocessing import SEALED, Preprocessing

_VENDOR = r"(?:amd|nv|intel|arm|qcom|img|apple|APPLE)"
_CONDITIONAL = re.compile(r"^[ \t]*#[ \t]*(?:el)?if(?:.*\\\r?\n)*.*", re.MULTILINE)
_EXTENSION_NAME = re.compile(rf"\bcl_(?:khr|ext|{_VENDOR})_\w+", re.ASCII)
_DRIVER_MACRO = re.compile(
    r"\b(?:__OPENCL_VERSION__|__NV_CL_C_VERSION|__NVPTX__|__AMD(?:GCN|GPU)?__|__APPLE__|__GPU__)\b"
)
_VENDOR_NAME = re.compile(rf"'_*(?:CLK_)?{_VENDOR}_\w+'|'\w+_{_VENDOR}'", re.IGNORECASE)
_VENDOR_PRAGMA = re.compile(rf"#\s*pragma\s+OPENCL\s+EXTENSION\s+cl_(?!amd_fp)(?:ext|{_VENDOR})_")
_UNKNOWN_TO_THE_FRONT_END = re.compile(r"undeclared identifier|unknown type name|no matching func")
_INLINE_ASSEMBLY = re.compile(r"\basm\b")
_MISSING_HEADER = re.compile(r"('.*') file not found")

# Source can need these without ever testing their macros.
_TYPE_EXTENSIONS = {"cl_khr_fp16": "half", "cl_khr_fp64": "double"}


def measure_opencl(
    source: str, extensions: Extensions | None, preprocessing: Preprocessing = SEALED
) -> Measurement:
    """With `extensions` of None there is no device, and any setting that compiles will do.

    Runs in a worker process, since Clang can crash or hang.
    """
    known = extensions or Extensions()
    dialect = Dialect(known.present, known.absent, preprocessing=preprocessing)
    text = preprocessing.directives + source
    if preprocessing.reads_files and "include" in text:
        text = front_end.parse(source, dialect).all_text
    unstated = _relevant_extensions(text) - known.present - known.absent
    unit = front_end.parse(source, replace(dialect, enabled=known.present | unstated))
    measurement = _measure_unit(unit)
    if extensions is not None and (caveat := _depends_on_the_driver(unit, measurement)):
        return caveat

    open_questions = unstated & (unit.tested_extensions | _TYPE_EXTENSIONS.keys())
    if not open_questions or (extensions is None and not unit.errors):
        return measurement
    enabled, disabled = unit.dialect.enabled - open_questions, known.absent | open_questions
    dialect = replace(dialect, enabled=enabled, disabled=disabled)
    other_unit = front_end.parse(source, dialect)
    if unit.errors and other_unit.errors:
        return measurement
    other = _measure_unit(other_unit)
    if other == measurement or extensions is None:
        return other
    names = " and ".join(sorted(open_questions))
    problem = Problem(
        Rule.EXTENSION,
        Severity.UNCHECKED,
        f"it depends on {names}, and the device's profile does not say whether it has that",
        "state it under [opencl.extensions] in a profile of your own",
    )
    return Measurement((other if unit.errors else measurement).usages, (problem,))


def _depends_on_the_driver(unit: Unit, measurement: Measurement) -> Measurement | None:
    """Profiles do not say which OpenCL version a driver has, or which macros of its own."""
    tested = frozenset(_DRIVER_MACRO.findall(" ".join(_CONDITIONAL.findall(unit.all_text))))
    if not tested:
        return None
    other_unit = front_end.parse(unit.source, replace(unit.dialect, device_macros=tested))
    if (unit.errors and other_unit.errors) or _measure_unit(other_unit) == measurement:
        return None
    return unmeasured(
        f"it depends on {' and '.join(sorted(tested))}, which the device's driver sets",
        "scan the source as it is preprocessed for that device",
    )


def _relevant_extensions(source: str) -> frozenset[str]:
    """A wide guess. The front end then says which of the macros were really consulted."""
    tested = _EXTENSION_NAME.findall(" ".join(_CONDITIONAL.findall(source)))
    return frozenset(tested) | {name for name, word in _TYPE_EXTENSIONS.items() if word in source}


def _measure_unit(unit: Unit) -> Measurement:
    if not unit.errors:
        return Measurement(measure_kernels(unit))
    return (
        _with_missing_extensions(unit)
        or _as_newer_language(unit)
        or _beyond_the_front_end(unit)
        or _refused(unit)
    )


def _with_missing_extensions(unit: Unit) -> Measurement | None:
    lacking = unit.dialect.disabled
    standard_first = sorted(lacking, key=lambda name: (not name.startswith("cl_khr_"), name))
    standard = {name for name in lacking if name.startswith("cl_khr_")}
    for needed in (*({name} for name in standard_first), standard, lacking):
        enabled, disabled = unit.dialect.enabled | needed, lacking - needed
        granted = front_end.parse(
            unit.source, replace(unit.dialect, enabled=enabled, disabled=disabled)
        )
        if not granted.errors:
            problem = Problem(
                Rule.EXTENSION,
                Severity.ERROR,
                f"needs {' and '.join(sorted(needed))}, which the device lacks",
                "build it in float32 for this device",
            )
            return Measurement(measure_kernels(granted), (problem,))
    return None


def _as_newer_language(unit: Unit) -> Measurement | None:
    newer = front_end.parse(unit.source, replace(unit.dialect, version="CL2.0"))
    if newer.errors:
        return None
    caveat = unmeasured(
        f"it compiles only as OpenCL C 2.0 or later ({unit.errors[0].text})",
        "check that the device has that version, and that the build passes -cl-std",
        Cause.NEEDS_OPENCL_2,
    )
    return replace(caveat, usages=measure_kernels(newer))


def _beyond_the_front_end(unit: Unit) -> Measurement | None:
    """Errors that the device's own compiler may not share."""
    first = unit.errors[0].text
    if header := _MISSING_HEADER.fullmatch(unit.errors[-1].text):
        return missing_header(header[1], unit.dialect.preprocessing)
    is_vendor_built_in = _UNKNOWN_TO_THE_FRONT_END.search(first) and (
        _VENDOR_NAME.search(first) or _VENDOR_PRAGMA.search(unit.all_text)
    )
    if is_vendor_built_in or _INLINE_ASSEMBLY.search(first):
        return unmeasured(
            f"it uses a vendor's additions to OpenCL C ({first})", "test it on the device"
        )
    return None


def _refused(unit: Unit) -> Measurement:
    """The program will not build, but the kernels that hold no error can still be measured."""
    first = unit.errors[0]
    kernels = [function for function in unit.functions if front_end.is_kernel(function)]
    broken = {
        error: kernel.spelling
        for kernel in kernels
        for error in unit.errors
        if error.path == front_end.path_of(kernel.location)
        and kernel.extent.start.line <= error.line <= kernel.extent.end.line
    }
    if first.path in unit.headers:
        diagnostic, line = located_in_header(first.text, first.path, first.line), None
    else:
        diagnostic, line = located(first.text, unit.source, first.line, first.column), first.line
    problem = compilation_error(diagnostic, broken.get(first), line)
    if len(broken) < len(set(unit.errors)):
        return Measurement(problems=(problem,))
    sound = tuple(
        function for function in unit.functions if function.spelling not in broken.values()
    )
    return Measurement(measure_kernels(replace(unit, functions=sound)), (problem,))
