"""Which of a program's images a device would load."""

from dataclasses import dataclass, replace

from kernelcheck.vocabulary.architecture import Architecture
from kernelcheck.vocabulary.devices import Device
from kernelcheck.vocabulary.findings import Problem, Rule, Severity
from kernelcheck.vocabulary.modules import Api, CodeKind, Image, Program

# NVIDIA's promise that a cubin runs on later minor versions leaves out the Jetson chips.
_TEGRA_NUMBERS = {32, 53, 62, 72, 87, 101, 110}
_RENUMBERED = {101: 110}  # Jetson Thor, between CUDA 12.9 and 13.0.
_FIRST_WITH_SPECIFIC_TARGET = 90


@dataclass(frozen=True)
class Choice:
    image: Image | None = None
    architecture: Architecture | None = None
    """What the image is, or will be compiled for."""
    problem: Problem | None = None


def choose_image(program: Program, device: Device) -> Choice:
    label = program.api.label
    if program.api in device.absent_apis:
        others = " or ".join(api.label for api in Api if device.limits(api) and api != program.api)
        remedy = f"build for {others or 'an API that it has'}"
        return _refusal(f"it is {label} code, and the device has no {label}", remedy)
    if all(image.kind is CodeKind.OPAQUE for image in program.images):
        return Choice(problem=unmeasurable(program.api))
    if program.api is Api.OPENCL and device.opencl:
        return Choice(program.images[0])
    if program.api is Api.CUDA and device.cuda and device.cuda.architecture:
        return _choose_cuda_image(program.images, device.cuda.architecture)
    missing = "architecture" if device.limits(program.api) else "limits"
    return Choice(
        problem=Problem(
            Rule.UNSUPPORTED,
            Severity.UNCHECKED,
            f"the device's profile has no {label} {missing}",
            f"name a product that has them, or give a profile with them under [{program.api}]",
        )
    )


def unmeasurable(api: Api) -> Problem:
    forms = {
        Api.CUDA: "unlinked, link-time or 32-bit CUDA code is",
        Api.OPENCL: "precompiled OpenCL kernels are",
    }
    return Problem(
        Rule.UNSUPPORTED,
        Severity.UNCHECKED,
        f"{forms.get(api, f'{api.label} kernels are')} not measured",
        "test on the device, or scan a build that holds OpenCL source or final CUDA code",
    )


def _choose_cuda_image(images: tuple[Image, ...], device: Architecture) -> Choice:
    for image in images:
        if image.kind is CodeKind.CUDA_SOURCE:
            return Choice(image, device)
        if image.kind is CodeKind.TVM_CUDA_SOURCE:
            # TVM's loader asks for the architecture-specific target wherever there is one.
            suffix = "a" if device.number >= _FIRST_WITH_SPECIFIC_TARGET else ""
            return Choice(image, replace(device, suffix=suffix))

    cubin = _newest_that_runs(images, CodeKind.CUBIN, device)
    if cubin.architecture and _is_promised(cubin.architecture, device):
        return cubin
    ptx = _newest_that_runs(images, CodeKind.PTX, device)
    if ptx.architecture:
        return Choice(ptx.image, replace(device, suffix=ptx.architecture.suffix.replace("f", "")))
    remedy = f"rebuild for {device}, with `arch` in TVM's target or nvcc's -arch={device}"
    if cubin.architecture:
        reason = (
            f"its machine code is for {cubin.architecture}, which NVIDIA does not promise "
            f"will run on {device}, since one of them is a Jetson chip"
        )
        return replace(cubin, problem=Problem(Rule.KERNEL_IMAGE, Severity.WARNING, reason, remedy))
    if any(image.kind is CodeKind.OPAQUE for image in images):
        return Choice(problem=unmeasurable(Api.CUDA))
    inside = ", ".join(dict.fromkeys(f"{i.kind.value} for {i.architecture}" for i in images))
    return _refusal(f"it holds {inside}, and nothing that runs on {device}", remedy)


def _newest_that_runs(images: tuple[Image, ...], kind: CodeKind, device: Architecture) -> Choice:
    usable = {
        image.architecture: image
        for image in images
        if image.kind is kind and image.architecture and _runs_on(image.architecture, kind, device)
    }
    newest = max(usable, default=None)
    return Choice(usable[newest], newest) if newest else Choice()


def _runs_on(target: Architecture, kind: CodeKind, device: Architecture) -> bool:
    target = replace(target, number=_RENUMBERED.get(target.number, target.number))
    if target.suffix == "a":
        return target.number == device.number
    stays_in_family = kind is CodeKind.CUBIN or target.suffix == "f"
    return target.number <= device.number and (target.major == device.major or not stays_in_family)


def _is_promised(target: Architecture, device: Architecture) -> bool:
    return target.number == device.number or not {target.number, device.number} & _TEGRA_NUMBERS


def _refusal(reason: str, remedy: str) -> Choice:
    return Choice(problem=Problem(Rule.KERNEL_IMAGE, Severity.ERROR, reason, remedy))
