"""AMD's HIP. Its machine code states its own figures, so nothing is compiled."""

import re
from collections.abc import Sequence
from typing import Annotated

from kernelcheck.apis import compared
from kernelcheck.apis.hip import bundle
from kernelcheck.apis.hip.code_object import is_code_object, read_code_object
from kernelcheck.devices.targets import Options, known_target, shared_options
from kernelcheck.readers.api_readers import ApiReaders, ElfCode
from kernelcheck.readers.binary import Region
from kernelcheck.rules.catalogue.kernel_image import describe_images, refusal, unmeasurable
from kernelcheck.vocabulary.api_traits import ApiTraits, Choice, Words
from kernelcheck.vocabulary.apis import Api
from kernelcheck.vocabulary.comparisons import ComparedLimit, Target
from kernelcheck.vocabulary.fields import spelt
from kernelcheck.vocabulary.images import CodeKind, Image
from kernelcheck.vocabulary.limits import Limits
from kernelcheck.vocabulary.modules import Kernel, Program

# From LLVM's table of AMDGPU generic processors.
_AMD_FAMILIES = {
    "gfx9-generic": "gfx90[02469c]",
    "gfx9-4-generic": "gfx9(42|50)",
    "gfx10-1-generic": "gfx101[0-3]",
    "gfx10-3-generic": "gfx103[0-6]",
    "gfx11-generic": "gfx11[05][0-3]",
    "gfx12-generic": "gfx120[01]",
}
_Architecture = Annotated[str, spelt("gfx[0-9a-f]{3,4}", 'an architecture such as "gfx90a"')]


class HipLimits(Limits, frozen=True, kw_only=True):
    architecture: _Architecture | None = None


def _choose_image(images: Sequence[Image], limits: HipLimits) -> Choice | None:
    if (device := limits.architecture) is None:
        return None
    exact = (image for image in images if image.target_name == device)
    generic = (
        i for i in images if re.fullmatch(_AMD_FAMILIES.get(i.target_name or "", ""), device)
    )
    if image := next(exact, None) or next(generic, None):
        return Choice(image)
    if any(i.kind is CodeKind.OPAQUE or _is_unknown_family(i.target_name) for i in images):
        return Choice(problem=unmeasurable(Api.HIP))
    return refusal(
        f"it holds {describe_images(images)}, and nothing that runs on {device}",
        f"rebuild for {device}, with `mcpu` in TVM's target or hipcc's --offload-arch={device}",
    )


def _is_unknown_family(target: str | None) -> bool:
    return target is not None and target.endswith("-generic") and target not in _AMD_FAMILIES


def _target_for(devices: Sequence[HipLimits]) -> Target | None:
    if not all(limits.architecture for limits in devices):
        return None
    names = sorted({str(limits.architecture) for limits in devices})
    flags = [f"--offload-arch={name}" for name in names]
    options: Options = {"kind": "rocm", "mcpu": names[0], **shared_options(devices)}
    notes = ["TVM builds for one AMD processor at a time."] * (len(names) > 1)
    return known_target(Api.HIP, {} if notes else options, notes, "hipcc", flags)


def _tvm_code(code: Region, _format_name: str, kernels: tuple[Kernel, ...]) -> tuple[Program, ...]:
    is_known = is_code_object(code.peek(20))
    return (Program(Api.HIP, (read_code_object(code),), kernels),) if is_known else ()


TRAITS = ApiTraits(
    label="HIP",
    words=Words(opaque_code="AMD code with no HSA metadata note is"),
    tvm_modules=("hip", "hsaco"),
    tvm_targets=("hip", "rocm"),
    limits_type=HipLimits,
    json_keys=("architecture",),
    warp_threads=64,
    choose_image=_choose_image,
    compared_limits=(
        compared.ARCHITECTURE,
        ComparedLimit("shared_bytes_per_block", "shared memory", "{} of shared memory"),
        *(compared.THREADS, *compared.BLOCK, *compared.GRID, compared.STACK),
    ),
    target_for=_target_for,
)
READERS = ApiReaders(
    elf_code=ElfCode(is_code_object, read_code_object),
    wrapped_code=bundle.FORMS,
    tvm_code=_tvm_code,
)
