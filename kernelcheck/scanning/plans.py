"""Which of a program's images are measured, and how. It is known before any is unpacked."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

from kernelcheck.compilers.jobs import Job
from kernelcheck.compilers.measurement import Measurement
from kernelcheck.rules.images import Choice, choose_image
from kernelcheck.scanning.request import ScanRequest
from kernelcheck.vocabulary.architecture import Architecture
from kernelcheck.vocabulary.devices import Device, Extensions
from kernelcheck.vocabulary.modules import Api, CodeKind, Image, Program, Provenance
from kernelcheck.vocabulary.origins import Origin
from kernelcheck.vocabulary.preprocessing import SEALED, Preprocessing

# With no device, source still needs some target. This one has tensor cores, bfloat16 and
# asynchronous copies, and both CUDA 12 and 13 know it.
_DEFAULT_SOURCE_ARCHITECTURE = Architecture(80)


class Step(NamedTuple):
    choice: Choice
    device: Device | None
    """None if the image is only listed."""
    job: Job | None
    """None if there is nothing to compile."""
    settled: Measurement | None = None
    """With the device's own driver's word on it."""


class Plan(NamedTuple):
    origin: Origin
    program: Program
    steps: tuple[Step, ...]


def needed_images(program: Program, devices: Sequence[Device]) -> list[Image]:
    choices = [choose_image(program, device) for device in devices]
    return [choice.image for choice in choices if choice.image] + _listed(program, choices)


def _listed(program: Program, choices: Sequence[Choice]) -> list[Image]:
    """With no device, or none that loads it, the report should still say what is inside."""
    if choices and (program.is_optional or any(choice.image for choice in choices)):
        return []
    compiled = _compiled_for(program)
    return [
        i for i in program.images if i.kind is not CodeKind.PTX or i.architecture not in compiled
    ]


def _compiled_for(program: Program) -> set[Architecture | None]:
    return {image.architecture for image in program.images if image.kind is CodeKind.CUBIN}


def make_plans(programs: Sequence[tuple[Origin, Program]], request: ScanRequest) -> list[Plan]:
    @cache
    def ptxas_targets() -> set[Architecture]:
        from kernelcheck.compilers.cuda.ptxas import known_architectures
        from kernelcheck.support.processes import PROCESSES

        with PROCESSES:
            return known_architectures(request.session)

    return [
        Plan(origin, program, _steps(program, request, ptxas_targets))
        for origin, program in programs
    ]


def _steps(
    program: Program, request: ScanRequest, ptxas_targets: Callable[[], set[Architecture]]
) -> tuple[Step, ...]:
    choices = [choose_image(program, device) for device in request.devices]
    steps = []
    for choice, device in zip(choices, request.devices, strict=True):
        extensions = (
            device.opencl.extensions if program.api is Api.OPENCL and device.opencl else None
        )
        steps.append(Step(choice, device, _job(choice, extensions, request.preprocessing)))
    for image in _listed(program, choices):
        choice = Choice(image, _default_architecture(image, ptxas_targets))
        if image.kind is not CodeKind.PTX or choice.architecture not in _compiled_for(program):
            steps.append(Step(choice, None, _job(choice, None, request.preprocessing)))
    return tuple(steps)


def _default_architecture(
    image: Image, ptxas_targets: Callable[[], set[Architecture]]
) -> Architecture | None:
    if image.kind in (CodeKind.CUDA_SOURCE, CodeKind.TVM_CUDA_SOURCE):
        return _DEFAULT_SOURCE_ARCHITECTURE
    if image.kind is CodeKind.PTX and (own := image.architecture):
        # Its own, or the next that an installed ptxas still knows.
        return min((target for target in ptxas_targets() if target >= own), default=own)
    return image.architecture


def _job(choice: Choice, extensions: Extensions | None, given: Preprocessing) -> Job | None:
    image = choice.image
    if image is None or not (image.kind.is_source or image.kind is CodeKind.PTX):
        return None
    if image.provenance is Provenance.MODULE or image.kind is CodeKind.PTX:
        given = SEALED
    elif image.provenance in (Provenance.USER, Provenance.INCLUDED):
        given = given._replace(own_folder=image.folder, may_read_any_file=True)
    return Job(image.kind, image.text, choice.architecture, extensions, given)
