"""The messages that are known."""

import re
from functools import partial

from kernelcheck.diagnosis.meanings import (
    FOR_THIS_HOST,
    NOT_RAM,
    Meaning,
    at_launch,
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
from kernelcheck.diagnosis.message_patterns import Template, family
from kernelcheck.diagnosis.readings import Command, Remedy, then_scan
from kernelcheck.vocabulary.diagnoses import Evidence
from kernelcheck.vocabulary.findings import Rule


def _in_a_function(*texts: str) -> list[Template]:
    return family(*(f"function '{{kernel:quoted}}' uses {text}" for text in texts), *texts)


def _with_a_launch(error: str) -> list[Template]:
    launch = f"{error} ... grid=({{u}},{{v}},{{w}}), block=({{x}},{{y}},{{z}})"
    named = f"{launch} ... func_name={{kernel:name}}"
    return family(f"{named} // CUDA Source", named, launch)


_SHRINK = Remedy(
    "shrink its buffers; to see them, and how to retune a TVM convolution,", Command.SCAN
)
_ASK = Remedy("", Command.ASK_THE_MODULE)
_TRITON = [
    f"out of resource:? {what},? Required:? {{used}},? Hardware limit:? {{limit}}{advice}"
    for what in ("shared memory", "{kernel:name}")
    for advice in (". Reducing", "")
]
# The words around it depend on the linker's language, and its brackets on the console's code page.
# Of a character in Big5 or Shift JIS, the second byte is left behind as ASCII.
_GENERIC_ELF = Template(
    re.compile(
        r"ELF(?:[^M]{0,40}+M){1,2}?"
        r"(?:(?<=[(\x80-\uffff]M)|(?<=\(EM)|(?<=[\x80-\uffff][@-~]M)|(?<=[\x80-\uffff][@-~]EM))"
        r"\s*+(?:[:\uff1a]|\ufffd{1,2}+[@-~]?+)\s*+(?P<machine>\d{1,5}+)\s*+[)\uff09\ufffd]"
    ),
    (b"ELF", b"M"),
)

MESSAGES: list[tuple[list[Template], Meaning]] = [
    (
        _in_a_function(
            "too much shared data ({used} bytes + {extra} bytes system, {limit} max)",
            "too much shared data ({used} bytes, {limit} max)",
        ),
        shared("That is static memory, and CUDA allows more only if it is dynamic.", _SHRINK),
    ),
    (family(*_TRITON), at_launch(triton)),
    (
        family("Failed to set the allowed dynamic shared memory size to {used}"),
        at_launch(dynamic_shared),
    ),
    (
        family("Shared memory size limit exceeded: requested {used}, available: {limit}"),
        shared(
            NOT_RAM,
            Remedy("use smaller tiles; to see which devices have more, kernelcheck devices list"),
        ),
    ),
    (
        family(
            "local memory ({used}) exceeds limit ({limit}) in function '{kernel:quoted}'",
            "local memory ({used}) exceeds limit ({limit})",
            "local memory limit exceeded ({used}) in {kernel:name}",
        ),
        shared('AMD calls it "local" memory, or LDS.', then_scan("shrink its buffers")),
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
            then_scan("pass the large arguments in a buffer"),
        ),
    ),
    (
        family("too much global constant data ({used} bytes, {limit} max)"),
        partial(
            overflow,
            Rule.CONSTANT_MEMORY,
            "constant memory",
            "That is summed over the whole module.",
            then_scan("move the largest tables to global memory"),
        ),
    ),
    (
        family("CL_INVALID_WORK_GROUP_SIZE"),
        at_launch(
            plain(
                "A work-group is larger than the device, or that kernel, allows. The log names "
                "neither the kernel nor the size: only the module can tell.",
                _ASK,
                Rule.THREADS_PER_BLOCK,
            )
        ),
    ),
    (
        family("CL_OUT_OF_RESOURCES"),
        at_launch(
            plain(
                "The driver ran out of something, and does not say what. It may be local memory, "
                "registers for the work-group, or private memory, or a kernel may have read out of "
                "bounds. On Mali it is often a schedule built for the generic OpenCL target.",
                _ASK,
                *(Rule.SHARED_MEMORY, Rule.THREADS_PER_BLOCK, Rule.REGISTERS, Rule.PRIVATE_MEMORY),
            )
        ),
    ),
    (
        _with_a_launch("CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES")
        + family("CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES", "too many resources requested for launch"),
        at_launch(out_of_resources),
    ),
    (_with_a_launch("CUDA_ERROR_INVALID_VALUE"), at_launch(invalid_launch)),
    (
        family("CUDA_ERROR_NO_BINARY_FOR_GPU", "no kernel image is available for execution"),
        plain(
            "The code was built for other GPUs, with no PTX that this one could fall back on.",
            Remedy("to see what is inside, and which flag adds what is missing,", Command.SCAN),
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
            Remedy(
                "upgrade the driver, or build machine code for this GPU; to see which driver,",
                Command.SCAN,
            ),
            Rule.PTX_VERSION,
        ),
    ),
    (
        family(
            "CUDA_ERROR_INVALID_PTX",
            "a PTX JIT compilation failed",
            "cuModuleLoadData ... error: CUDA_ERROR_UNKNOWN",
            "cuModuleLoadData ... CUDA_ERROR_UNKNOWN",
        ),
        plain(
            "The driver refused the module, and hid why. It may be PTX for a newer GPU, too much "
            "shared or constant memory, a driver that is too old, or a broken installation.",
            _ASK,
            *(Rule.KERNEL_IMAGE, Rule.SHARED_MEMORY, Rule.CONSTANT_MEMORY, Rule.PARAMETER_SIZE),
            *(Rule.PTX_VERSION, Rule.COMPILATION),
        ),
    ),
    (
        family("CUDA driver version is insufficient", "cudaErrorInsufficientDriver"),
        plain(
            "The driver is older than the CUDA runtime that the program uses, or there is none, as "
            "in a container that was not given the GPU.",
            Remedy(
                "upgrade the driver, or build with the CUDA version that nvidia-smi shows there"
            ),
            Rule.PTX_VERSION,
            evidence=Evidence.NONE,
        ),
    ),
    (
        [
            *family("Relocations in generic ELF (EM: {machine})"),
            *family("unsupported ELF machine number {machine}"),
            _GENERIC_ELF,
        ],
        foreign_object,
    ),
    (
        # Later releases put the name in braces.
        family(
            "inary was created using {backend:name} but a loader",
            "inary was created using {{backend:name}} but a loader",
        ),
        no_loader,
    ),
    (
        family("access violation reading"),
        plain(
            "Native code crashed on Windows. Under relay.build that is TVM's compiler itself. It "
            "is no device limit, and the log does not give the cause.",
            Remedy(
                "build the same model on Linux or with another TVM, which may report a real error"
            ),
            Rule.COMPILATION,
            evidence=Evidence.NONE,
        ),
    ),
]

# These only repeat what a more exact message says, if the log has one.
VAGUE_MESSAGES: list[tuple[list[Template], Meaning]] = [
    (
        family(
            "ile in wrong format",
            "ld: error: ... is incompatible with",
            "' is incompatible with {target:path} output",
            ": incompatible target",
        ),
        plain(
            "The linker was given a file for another processor or word size. The CUDA version is "
            "not the cause.",
            FOR_THIS_HOST,
            Rule.HOST_ARCHITECTURE,
        ),
    ),
    (
        family("Failed to load dynamic shared library"),
        plain(
            "TVM could not load the file, and the log does not say why. It may be absent, be for "
            "another processor or system, or need a library that is missing or too old.",
            Remedy("check the path; if the file is there,", Command.ASK_THE_MODULE),
            *(Rule.HOST_ARCHITECTURE, Rule.MISSING_LIBRARY, Rule.SYMBOL_VERSION),
        ),
    ),
]
