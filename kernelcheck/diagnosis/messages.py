"""The messages that are known."""

import re
from functools import partial

from kernelcheck.diagnosis.matching import Template, family
from kernelcheck.diagnosis.meanings import (
    ASK_THE_MODULE,
    NOT_RAM,
    SCAN,
    Meaning,
    dynamic_shared,
    foreign_object,
    invalid_launch,
    no_loader,
    out_of_resources,
    overflow,
    plain,
    ptx_too_new,
    shared,
    triton,
)
from kernelcheck.vocabulary.findings import Rule


def _in_a_function(*texts: str) -> list[Template]:
    return family(*(f"function '{{kernel:quoted}}' uses {text}" for text in texts), *texts)


_LAUNCH = "... grid=({u},{v},{w}), block=({x},{y},{z})"
_NAMED_LAUNCH = f"{_LAUNCH} ... func_name={{kernel:word}}"
_SHRINK = f"{SCAN} shows its buffers; for a TVM convolution, kernelcheck retune shrinks them"
_TRITON = "Required: {used}, Hardware limit: {limit}"
_BARE_TRITON = "Required: {used} Hardware limit: {limit}"
# The words around it depend on the linker's language and the console's code page.
_GENERIC_ELF = Template(
    re.compile(
        r"ELF[^\n(\uff08M]{0,24}+\s*+[(\uff08]?+"
        r"(?<=[(\x80-\uffff])E?+M\s*+[:\uff1a]\s*+(?P<machine>\d{1,5}+)\s*+[)\uff09\ufffd]"
    ),
    b"ELF",
)

MESSAGES: list[tuple[list[Template], Meaning]] = [
    (
        _in_a_function(
            "too much shared data ({used} bytes + {extra} bytes system, {limit} max)",
            "too much shared data ({used} bytes, {limit} max)",
        ),
        shared("That is static memory, and CUDA allows more only if it is dynamic.", _SHRINK),
    ),
    (
        family(
            *(
                f"out of resource: shared memory{comma} {t}"
                for comma in (",", "")
                for t in (_TRITON, _BARE_TRITON)
            ),
            *(
                f"out of resource: {{kernel:word}}{comma} {t}"
                for comma in (",", "")
                for t in (_TRITON, _BARE_TRITON)
            ),
        ),
        triton,
    ),
    (family("Failed to set the allowed dynamic shared memory size to {used}"), dynamic_shared),
    (
        family("Shared memory size limit exceeded: requested {used}, available: {limit}"),
        shared(NOT_RAM, "use smaller tiles; kernelcheck devices compare A B shows who has more"),
    ),
    (
        family(
            "local memory ({used}) exceeds limit ({limit}) in function '{kernel:quoted}'",
            "local memory ({used}) exceeds limit ({limit})",
            "local memory limit exceeded ({used}) in {kernel:word}",
        ),
        shared('AMD calls it "local" memory, or LDS.', f"shrink its buffers; then {SCAN}"),
    ),
    (
        _in_a_function("too much parameter space ({used} bytes, {limit} max)")
        + family(
            "parameter space overflowed ({used} bytes required, max {limit} bytes allowed)",
            "parameter space overflowed ({limit} bytes max)",
        ),
        partial(
            overflow,
            Rule.PARAMETER_SIZE,
            "parameter space",
            "",
            f"pass the large arguments in a buffer; then {SCAN}",
        ),
    ),
    (
        family("too much global constant data ({used} bytes, {limit} max)"),
        partial(
            overflow,
            Rule.CONSTANT_MEMORY,
            "constant memory",
            "That is summed over the whole module.",
            f"move the largest tables to global memory; then {SCAN}",
        ),
    ),
    (
        family("CL_INVALID_WORK_GROUP_SIZE"),
        plain(
            "A work-group is larger than the device, or that kernel, allows. The log names neither "
            "the kernel nor the size: only the module can tell.",
            ASK_THE_MODULE,
            Rule.THREADS_PER_BLOCK,
        ),
    ),
    (
        family("CL_OUT_OF_RESOURCES"),
        plain(
            "The driver ran out of something, and does not say what. It may be local memory, "
            "registers for the work-group, or private memory, or a kernel may have read out of "
            "bounds. On Mali it is often a schedule built for the generic OpenCL target.",
            ASK_THE_MODULE,
            *(Rule.SHARED_MEMORY, Rule.THREADS_PER_BLOCK, Rule.REGISTERS, Rule.PRIVATE_MEMORY),
        ),
    ),
    (
        family(
            *(
                f"CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES {rest}"
                for rest in (_NAMED_LAUNCH, _LAUNCH, "")
            ),
            "too many resources requested for launch",
        ),
        out_of_resources,
    ),
    (
        family(*(f"CUDA_ERROR_INVALID_VALUE {rest}" for rest in (_NAMED_LAUNCH, _LAUNCH))),
        invalid_launch,
    ),
    (
        family("CUDA_ERROR_NO_BINARY_FOR_GPU", "no kernel image is available for execution"),
        plain(
            "The code was built for other GPUs, with no PTX that this one could fall back on.",
            f"{SCAN} says what is inside, and which flag adds what is missing",
            Rule.KERNEL_IMAGE,
        ),
    ),
    (
        family("Unsupported .version {ptx:version}; current version is '{current:version}'"),
        ptx_too_new,
    ),
    (
        family(
            "PTX was compiled with an unsupported toolchain", "CUDA_ERROR_UNSUPPORTED_PTX_VERSION"
        ),
        plain(
            "The driver is older than the toolkit that wrote the PTX.",
            f"upgrade the driver, or build machine code for this GPU; {SCAN} says which driver",
            Rule.PTX_VERSION,
        ),
    ),
    (
        family(
            "CUDA_ERROR_INVALID_PTX",
            "a PTX JIT compilation failed",
            "cuModuleLoadData ... CUDA_ERROR_UNKNOWN",
        ),
        plain(
            "The driver refused the module, and hid why. It may be PTX for a newer GPU, too much "
            "shared or constant memory, a driver that is too old, or a broken installation.",
            ASK_THE_MODULE,
            *(Rule.KERNEL_IMAGE, Rule.SHARED_MEMORY, Rule.CONSTANT_MEMORY, Rule.PARAMETER_SIZE),
            *(Rule.PTX_VERSION, Rule.COMPILATION),
        ),
    ),
    ([*family("Relocations in generic ELF (EM: {machine})"), _GENERIC_ELF], foreign_object),
    (
        # Later releases put the name in braces.
        family(
            *(
                f"inary was created using {name} but a loader"
                for name in ("{backend:word}", "{{backend:word}}")
            )
        ),
        no_loader,
    ),
    (
        family("access violation reading"),
        plain(
            "Native code crashed on Windows. Under relay.build that is TVM's compiler itself. It "
            "is no device limit, and the log does not give the cause.",
            "build the same model on Linux or with another TVM, which may report a real error",
            Rule.COMPILATION,
        ),
    ),
]
