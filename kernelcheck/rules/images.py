"""Which of a program's images a device would load."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from kernelcheck.vocabulary.architecture import Architecture
from kernelcheck.vocabulary.devices import Device
from kernelcheck.vocabulary.findings import Problem, Rule, Severity
from kernelcheck.vocabulary.modules import Api, CodeKind, Image, Program

_RENUMBERED = {101: 110}  # Jetson Thor, between CUDA 12.9 and 13.0.
_WRITTEN_FOR_A_SPECIFIC_TARGET = ("__CUDA_ARCH_FEAT_", "_SPECIFIC__", "wgmma.", "tcgen05.")
# From LLVM's table of AMDGPU generic processors.
_AMD_FAMILIES = {
    "gfx9-generic": "gfx90[02469c]",
    "gfx9-4-generic": "gfx9(42|50)",
    "gfx10-1-generic": "gfx101[0-3]",
    "gfx10-3-generic": "gfx103[0-6]",
    "gfx11-generic": "gfx11[05][0-3]",
    "gfx12-generic": "gfx120[01]",
}


class Choice(NamedTuple):
    image: Image | None = None
    architecture: Architecture | None = None
    """What the image is, or will be compiled for."""
    problem: Problem | None = None
    api: Api | None = None
    """Only for a tiling, which has no code and so no API of its own."""


def api_for_tiling(tuned_for: Api, device: Device) -> Api:
    """TVM applies a record to any GPU target, so a device with another API gets it too."""
    return tuned_for if device.limits(tuned_for) else next(iter(device.apis), tuned_for)


def choose_image(program: Program, device: Device) -> Choice:
    if program.is_a_tiling and device.apis:
        return Choice(program.images[0], api=api_for_tiling(program.api, device))
    label = program.api.label
    if device.lacks(program.api):
        others = " or ".join(api.label for api in device.apis if api != program.api)
        remedy = f"build for {others or 'an API that it has'}"
        return _refusal(f"it is {label} code, and the device has no {label}", remedy)
    if all(image.kind is CodeKind.OPAQUE for image in program.images):
        return Choice(problem=unmeasurable(program.api))
    if program.api is Api.OPENCL and device.opencl:
        return Choice(program.images[0])
    if program.api is Api.CUDA and device.cuda and device.cuda.architecture:
        return _choose_cuda_image(program.images, device.cuda.architecture)
    if program.api is Api.HIP and device.hip and device.hip.architecture:
        return _choose_amd_image(program.images, device.hip.architecture)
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
        Api.CUDA: "CUDA's link-time code is",
        Api.HIP: "AMD code with no HSA metadata note is",
        Api.OPENCL: "precompiled OpenCL kernels are",
    }
    return Problem(
        Rule.UNSUPPORTED,
        Severity.UNCHECKED,
        f"{forms.get(api, f'{api.label} kernels are')} not measured",
        "test on the device, or scan a build that holds OpenCL source or final machine code",
    )


def _choose_cuda_image(images: tuple[Image, ...], device: Architecture) -> Choice:
    for image in images:
        if image.kind is CodeKind.CUDA_SOURCE:
            is_specific = any(word in image.text for word in _WRITTEN_FOR_A_SPECIFIC_TARGET)
            return Choice(image, device.most_specific if is_specific else device)
        if image.kind is CodeKind.TVM_CUDA_SOURCE:
            # TVM's loader asks for the architecture-specific target wherever there is one.
            return Choice(image, device.most_specific)

    cubin = _newest_that_runs(images, CodeKind.CUBIN, device)
    if cubin.architecture and _is_promised(cubin.architecture, device):
        return cubin
    ptx = _newest_that_runs(images, CodeKind.PTX, device)
    if ptx.architecture:
        return Choice(ptx.image, device._replace(suffix=ptx.architecture.suffix.replace("f", "")))
    remedy = f"rebuild for {device}, with `arch` in TVM's target or nvcc's " + (
        f"-gencode=arch=compute_{device.number},code={device}"
    )
    if cubin.architecture:
        reason = (
            f"its machine code is for {cubin.architecture}, which NVIDIA does not promise "
            f"will run on {device}, since one of them is a Jetson chip"
        )
        return cubin._replace(problem=Problem(Rule.KERNEL_IMAGE, Severity.WARNING, reason, remedy))
    if any(image.kind is CodeKind.OPAQUE for image in images):
        return Choice(problem=unmeasurable(Api.CUDA))
    return _refusal(f"it holds {_describe(images)}, and nothing that runs on {device}", remedy)


def _choose_amd_image(images: tuple[Image, ...], device: str) -> Choice:
    exact = (image for image in images if image.amd_target == device)
    generic = (i for i in images if re.fullmatch(_AMD_FAMILIES.get(i.amd_target or "", ""), device))
    if image := next(exact, None) or next(generic, None):
        return Choice(image)
    if any(i.kind is CodeKind.OPAQUE or _is_unknown_family(i.amd_target) for i in images):
        return Choice(problem=unmeasurable(Api.HIP))
    return _refusal(
        f"it holds {_describe(images)}, and nothing that runs on {device}",
        f"rebuild for {device}, with `mcpu` in TVM's target or hipcc's --offload-arch={device}",
    )


def _is_unknown_family(target: str | None) -> bool:
    return target is not None and target.endswith("-generic") and target not in _AMD_FAMILIES


def _describe(images: Iterable[Image]) -> str:
    targets: dict[str, dict[str, None]] = {}
    for image in sorted(images, key=lambda image: image.architecture or Architecture(0)):
        targets.setdefault(image.kind.value, {})[str(image.architecture or image.amd_target)] = None
    return " and ".join(f"{kind} for {', '.join(names)}" for kind, names in targets.items())


def judge_alternatives(refusals: Sequence[tuple[Program, Problem]], total: int) -> Problem:
    """One problem for all those of a binary's `total` programs that a device cannot load.

    The host code may choose among them, as cuRAND's does, so it fails only if none can be loaded.
    """
    # A driver that is too old for the one that suits the device is the real cause.
    first = min((problem for _, problem in refusals), key=lambda p: p.rule is not Rule.PTX_VERSION)
    inside = _describe(image for program, _ in refusals for image in program.images)
    if len(refusals) == total:
        is_uniform = all(problem == first for _, problem in refusals)
        reason = f"it holds {inside}, and nothing that runs on this device"
        return (
            first if is_uniform or first.rule is Rule.PTX_VERSION else replace(first, reason=reason)
        )
    reason = (
        f"{len(refusals):,} of its {total:,} sets of kernels cannot be loaded, which matters only "
        f"if its host code asks for them; they hold {inside}"
    )
    if first.rule is Rule.PTX_VERSION:
        reason += f"; of one, {first.reason}"
    return replace(first, severity=Severity.WARNING, reason=reason)


def _newest_that_runs(images: tuple[Image, ...], kind: CodeKind, device: Architecture) -> Choice:
    usable = {
        image.architecture: image
        for image in images
        if image.kind is kind and image.architecture and _runs_on(image.architecture, kind, device)
    }
    newest = max(usable, default=None)
    return Choice(usable[newest], newest) if newest else Choice()


def _runs_on(target: Architecture, kind: CodeKind, device: Architecture) -> bool:
    number = _RENUMBERED.get(target.number, target.number)
    if target.suffix == "a":
        return number == device.number
    stays_in_family = kind is CodeKind.CUBIN or target.suffix == "f"
    return number <= device.number and (
        Architecture(number).major == device.major or not stays_in_family
    )


def _is_promised(target: Architecture, device: Architecture) -> bool:
    """NVIDIA's promise that a cubin runs on later minor versions leaves out the Jetson chips."""
    return target.number == device.number or not (target.is_tegra or device.is_tegra)


def _refusal(reason: str, remedy: str) -> Choice:
    return Choice(problem=Problem(Rule.KERNEL_IMAGE, Severity.ERROR, reason, remedy))
