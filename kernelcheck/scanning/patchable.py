"""Which of a built file's failing kernels can be replaced, as far as that shows without running.

`retune` refuses by these answers, and a scan offers its command by them, so the two agree.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from pathlib import Path

from kernelcheck.compilers.kernel_spans import definition_of
from kernelcheck.compilers.session import Session
from kernelcheck.readers.binaries import Binary, binaries_in
from kernelcheck.readers.binary import DamagedError
from kernelcheck.readers.containers import Modules
from kernelcheck.readers.scratch import Scratch
from kernelcheck.readers.tvm.arguments import Argument, function_of, read_arguments
from kernelcheck.tilings.epilogues import Outline
from kernelcheck.tilings.products import Roles, possible_roles
from kernelcheck.vocabulary.apis import Api
from kernelcheck.vocabulary.errors import RepairError
from kernelcheck.vocabulary.findings import Finding, Rule, is_of_shared_memory
from kernelcheck.vocabulary.images import Text
from kernelcheck.vocabulary.modules import Kernel, Program

_OF_THE_LAUNCH = (Rule.THREADS_PER_BLOCK, Rule.BLOCK_SIZE, Rule.GRID_SIZE)
_ELEMENT_BYTES = {"float32": 4, "float16": 2}
_MAX_ELEMENTS = 1 << 28


class InAZipError(RepairError):
    """Unpacking gets past this one. Whether its kernels read as products is still to be seen."""


@dataclass(frozen=True)
class FailingKernel:
    """A kernel that fails, and all that its file says of it."""

    kernel: Kernel
    program: Program
    findings: tuple[Finding, ...]
    kernels_in_function: int
    arguments: tuple[Argument, ...] | None = None

    @property
    def place(self) -> str:
        return " in ".join(filter(None, [self.kernel.name, self.findings[0].member]))

    @property
    def source(self) -> str:
        """Its program's. Empty unless that is OpenCL source."""
        image = self.program.images[0]
        return image.text if isinstance(image, Text) and self.program.api is Api.OPENCL else ""

    @cached_property
    def definition(self) -> str:
        return definition_of(self.kernel.name, self.source) or ""

    @property
    def why_it_cannot_run(self) -> str | None:
        launches = self.kernel.launches
        if not self.definition:
            return f"it is {self.program.api.label} code, and only OpenCL source can be replaced"
        if self.kernels_in_function > 1:
            return (
                f"it is one of its function's {self.kernels_in_function} kernels, and the file "
                "does not give the shapes of what passes between them"
            )
        if len(launches) != 1 or not all(isinstance(size, int) for size in launches[0].sizes):
            return "it does not have one launch of known, constant sizes"
        if self.arguments is None:
            return "the host code gives no fixed shapes for its function's tensors"
        return None

    @property
    def why_no_source_helps(self) -> str | None:
        others = [each for each in self.findings if not is_of_shared_memory(each)]
        if launched := [each for each in others if each.rule in _OF_THE_LAUNCH]:
            return f"{launched[0].reason}, and that is fixed in the host code"
        return f"[{others[0].rule}] {others[0].reason}" if others else None

    def outline(self, session: Session) -> tuple[Outline, list[Roles]]:
        """Raises `RepairError` unless it reads as a sum over products of its function's tensors."""
        if reason := self.why_it_cannot_run:
            raise RepairError(reason)
        arguments = self.arguments or ()
        dtypes = {each.dtype for each in arguments}
        dtype = dtypes.pop() if len(dtypes) == 1 and dtypes <= _ELEMENT_BYTES.keys() else None
        reader = "kernelcheck.compilers.opencl.outlines:read_outline"
        outline: Outline = session.call(reader, self.definition, dtype)
        if outline.parameter_count != len(arguments):
            raise RepairError("its parameters are not its function's tensors")
        shapes = [each.shape for each in arguments]
        if not (roles := possible_roles(shapes, _ELEMENT_BYTES[outline.dtype])):
            raise RepairError("its shapes are not those of a convolution or a matrix product")
        if max(map(prod, shapes)) * len(shapes) > _MAX_ELEMENTS:
            raise RepairError("its tensors are too large to run it here")
        return outline, roles


def host_halves(path: Path) -> list[Path]:
    """An unpacked export has its kernels in devc.o, and their launches and shapes in lib0.o."""
    if not path.stem.endswith("devc"):
        return []
    prefix = re.escape(path.stem.removesuffix("devc"))
    names = re.compile(rf"(?:{prefix})?lib\d+{re.escape(path.suffix)}")
    return sorted(each for each in path.parent.iterdir() if names.fullmatch(each.name))


def failing_kernels(path: Path, modules: Modules, faults: Sequence[Finding]) -> list[FailingKernel]:
    """Raises `RepairError` for a fault that is no kernel's, or a file that cannot be changed."""
    if not (failing := list(_with_their_faults(modules, faults))):
        return []
    with Scratch() as scratch:
        try:
            inside = binaries_in(path, scratch)
            beside = [each for half in host_halves(path) for each in binaries_in(half, scratch)]
        except DamagedError as error:
            raise RepairError(f"a part of it is damaged: {error}") from None
        failing = [replace(each, arguments=_arguments(each, inside + beside)) for each in failing]
        # What is wrong with a kernel itself is the better thing to be told.
        if not any(each.why_it_cannot_run or each.why_no_source_helps for each in failing):
            _check_places(failing, inside)
    return failing


def _with_their_faults(modules: Modules, faults: Sequence[Finding]) -> Iterator[FailingKernel]:
    left = dict.fromkeys(faults)
    for origin, module in modules.items():
        kernels = [(p, k) for p in module.programs for k in p.kernels if k.signature]
        counts = Counter(function_of(kernel.name) for _, kernel in kernels)
        for program, kernel in kernels:
            place = (origin.input, origin.member, kernel.name)
            if own := tuple(f for f in faults if (f.input, f.member, f.kernel) == place):
                left = {each: None for each in left if each not in own}
                yield FailingKernel(kernel, program, own, counts[function_of(kernel.name)])
    for finding in left:
        raise RepairError(f"no change of source gets past [{finding.rule}] {finding.message}")


def _holders(failing: FailingKernel, binaries: Sequence[Binary]) -> list[Binary]:
    text = failing.definition.encode()
    return [each for each in binaries if text and each.contents.contains(text)]


def _arguments(failing: FailingKernel, binaries: Sequence[Binary]) -> tuple[Argument, ...] | None:
    """From the binary that holds it, or else from the only other that has such a function."""
    function = function_of(failing.kernel.name)
    for suspects in (_holders(failing, binaries), binaries):
        if found := {*filter(None, (read_arguments(each.contents, function) for each in suspects))}:
            return found.pop() if len(found) == 1 else None
    return None


def _check_places(failing: Sequence[FailingKernel], binaries: Sequence[Binary]) -> None:
    if len({(k.definition, k.kernel) for k in failing}) > len({k.definition for k in failing}):
        raise RepairError("one kernel's source is launched in two ways; retune each module alone")
    for kernel in failing:
        if not (holders := _holders(kernel, binaries)):
            raise RepairError(
                "its blob is written as a C array; compile that, and retune the result"
            )
        if any(each.is_in_a_zip for each in holders):
            raise InAZipError(
                "a zip has checksums, and often a signature; unpack the library and retune that"
            )
        if any(each.is_signed for each in holders):
            raise RepairError(
                "it is signed, and any change would void that; remove the signature (signtool "
                "remove, codesign --remove-signature), retune it, and sign the result"
            )
