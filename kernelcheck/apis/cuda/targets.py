"""One CUDA build for several devices."""

from collections.abc import Sequence

from kernelcheck.devices.releases import describe_toolkits
from kernelcheck.devices.targets import Options, known_target, least, shared_options
from kernelcheck.vocabulary.apis import Api
from kernelcheck.vocabulary.comparisons import Target
from kernelcheck.vocabulary.limits import CudaLimits
from kernelcheck.vocabulary.releases import version_numbers


def target_for(devices: Sequence[CudaLimits]) -> Target | None:
    if not all(limits.architecture for limits in devices):
        return None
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
    options: Options = {"kind": "cuda", "arch": f"sm_{numbers[0]}", **shared_options(devices)}
    options["registers_per_block"] = least(limits.registers_per_block for limits in devices)
    return known_target(Api.CUDA, options, notes, "nvcc", flags)
