"""How to make one build that fits several devices."""

from collections.abc import Iterable, Sequence

from kernelcheck.devices.releases import describe_toolkits
from kernelcheck.vocabulary.comparisons import Target
from kernelcheck.vocabulary.devices import (
    LARGE_WORK_GROUP,
    CudaLimits,
    Device,
    HipLimits,
    Limits,
    OpenclLimits,
)
from kernelcheck.vocabulary.errors import UsageError
from kernelcheck.vocabulary.modules import Api
from kernelcheck.vocabulary.releases import version_numbers

_POINTER_BYTES = 8

_Options = dict[str, str | int | None]


def targets_for(devices: Sequence[Device]) -> list[Target]:
    """One for each API that they all have."""
    cuda, opencl, hip = (
        [d.cuda for d in devices],
        [d.opencl for d in devices],
        [d.hip for d in devices],
    )
    targets = []
    if all(limits and limits.architecture for limits in cuda):
        targets.append(_cuda_target([*filter(None, cuda)]))
    if all(opencl):
        targets.append(_opencl_target([*filter(None, opencl)]))
    if all(limits and limits.architecture for limits in hip):
        targets.append(_hip_target([*filter(None, hip)]))
    if not targets:
        each = (f"{d.name} has {' and '.join(a.label for a in d.apis) or 'none'}" for d in devices)
        raise UsageError(
            f"no one build fits them, since they share no known API: {'; '.join(each)}"
        )
    return targets


def _least(values: Iterable[int | None]) -> int | None:
    """Unknown if any is, since that one may be the least."""
    listed = list(values)
    return None if None in listed else min(value for value in listed if value is not None)


def _shared_options(devices: Sequence[Limits], *thread_bounds: int) -> _Options:
    # TVM has one bound for the total, and puts all of a simple block along x.
    widths = [limits.max_block[0] for limits in devices if limits.max_block]
    threads = _least(
        [*(limits.max_threads_per_block for limits in devices), *widths, *thread_bounds]
    )
    return {
        "max_shared_memory_per_block": _least(limits.shared_bytes_per_block for limits in devices),
        "max_threads_per_block": threads,
        "max_num_threads": threads,
    }


def _target(api: Api, options: _Options, flags: Iterable[str], notes: list[str]) -> Target:
    if unknown := [key for key, value in options.items() if value is None]:
        notes = [*notes, f"Left out, since not every profile has the limit: {', '.join(unknown)}."]
    known = {key: value for key, value in options.items() if value is not None}
    return Target(api=api, tvm_options=known, compiler_flags=tuple(flags), notes=tuple(notes))


def _cuda_target(devices: list[CudaLimits]) -> Target:
    last = min(filter(None, (d.last_toolkit for d in devices)), key=version_numbers, default=None)

    def is_buildable(limits: CudaLimits) -> bool:
        first = limits.first_toolkit
        return not (first and last) or version_numbers(first) <= version_numbers(last)

    built = [limits for limits in devices if is_buildable(limits)] or devices
    numbers = sorted({limits.architecture.number for limits in built if limits.architecture})
    flags = [f"-gencode=arch=compute_{number},code=sm_{number}" for number in numbers]
    flags.append(f"-gencode=arch=compute_{numbers[-1]},code=compute_{numbers[-1]}")

    notes = []
    if first := max(
        filter(None, (d.first_toolkit for d in built)), key=version_numbers, default=None
    ):
        notes.append(f"These flags need {describe_toolkits(first, last)}.")
    if untold := dict.fromkeys(str(d.architecture) for d in devices if not d.first_toolkit):
        notes.append(
            f"Which toolkits know {', '.join(untold)} is not known: perhaps none of these."
        )
    if newer := dict.fromkeys(str(d.architecture) for d in devices if d not in built):
        notes.append(f"Those are too old for {', '.join(newer)}, which will run the PTX.")
    if len(numbers) > 1 or newer:
        notes.append(
            f"Machine code from TVM is for sm_{numbers[0]} alone. For the others, the module must "
            "hold source or PTX, or a fatbin built with these flags."
        )
    options: _Options = {"kind": "cuda", "arch": f"sm_{numbers[0]}", **_shared_options(devices)}
    options["registers_per_block"] = _least(limits.registers_per_block for limits in devices)
    return _target(Api.CUDA, options, flags, notes)


def _opencl_target(devices: list[OpenclLimits]) -> Target:
    is_lowered = any(limits.driver_lowers_thread_limit for limits in devices)
    options: _Options = {
        "kind": "opencl",
        **_shared_options(devices, *[LARGE_WORK_GROUP] * is_lowered),
    }
    options["max_shared_memory_per_block"] = _least(d.usable_shared_bytes for d in devices)
    parameter_bytes = _least(d.older_driver_parameter_bytes or d.parameter_bytes for d in devices)
    options["max_function_args"] = parameter_bytes and parameter_bytes // _POINTER_BYTES

    notes = []
    if is_lowered and options["max_num_threads"] == LARGE_WORK_GROUP:
        notes.append(
            f"Work-groups are kept to {LARGE_WORK_GROUP}, since a mobile driver may allow "
            "a kernel less than its maximum."
        )
    for name, word in (("cl_khr_fp16", "float16"), ("cl_khr_fp64", "float64")):
        if not all(name in limits.extensions.present for limits in devices):
            notes.append(f"Avoid {word}: not every device is known to have {name}.")
    return _target(Api.OPENCL, options, (), notes)


def _hip_target(devices: list[HipLimits]) -> Target:
    names = sorted({str(limits.architecture) for limits in devices})
    flags = [f"--offload-arch={name}" for name in names]
    if len(names) > 1:
        return _target(Api.HIP, {}, flags, ["TVM builds for one AMD processor at a time."])
    return _target(
        Api.HIP, {"kind": "rocm", "mcpu": names[0], **_shared_options(devices)}, flags, []
    )
