"""The messages that are known, and what each means."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from math import prod

from kernelcheck.devices.database import find_devices, shipped_devices
from kernelcheck.devices.releases import cuda_releases
from kernelcheck.diagnosis.matching import Template, template
from kernelcheck.rules.drivers import requirement_of
from kernelcheck.rules.occupancy import most_registers
from kernelcheck.vocabulary.diagnoses import Diagnosis
from kernelcheck.vocabulary.findings import Rule
from kernelcheck.vocabulary.hosts import elf_processor
from kernelcheck.vocabulary.modules import CodeKind, Image

Fields = Mapping[str, str]
Meaning = Callable[[Fields], Diagnosis]

SCAN = "kernelcheck scan MODULE --device NAME"
ASK_THE_MODULE = "kernelcheck explain LOG --module MODULE --device NAME"

# The same on every CUDA device from 3.5.
_MAX_THREADS, _MAX_BLOCK_Z, _MAX_GRID_Y_AND_Z = 1024, 64, 65535
_REGISTER_FILES = (65536, 32768)
_SHARED = "on-chip shared memory per block"
_NOT_RAM = "That is not the GPU's RAM: the kernel's tiles are too large."


def _number(text: str | None) -> int | None:
    if match := re.match(r"0x[0-9a-fA-F]{1,16}|[0-9]{1,19}", text or ""):
        return int(match[0], 16 if "x" in match[0] else 10)
    return None


def _overflow(rule: Rule, what: str, why: str, remedy: str, fields: Fields) -> Diagnosis:
    used, limit, kernel = (
        _number(fields.get("used")),
        _number(fields.get("limit")),
        fields.get("kernel"),
    )
    used = used and used + (_number(fields.get("extra")) or 0)
    needs = f"{used:,} B of {what}" if used else f"more {what} than it may have"
    over = f" ({used - limit:,} over)" if used and limit and used > limit else ""
    bound = f", limit {limit:,} B{over}" if limit else ""
    message = f"{kernel or 'The code'} needs {needs}{bound}. {why}".strip()
    return Diagnosis(
        possible_rules=(rule,),
        kernel=kernel,
        used=used,
        limit=limit,
        message=message,
        remedy=remedy,
    )


def _shared(why: str, remedy: str) -> Meaning:
    return partial(_overflow, Rule.SHARED_MEMORY, _SHARED, why, remedy)


def _triton(fields: Fields) -> Diagnosis:
    scan = "kernelcheck scan TRITON_CACHE --device NAME"
    if fields.get("kernel") != "threads":
        return _shared(_NOT_RAM, f"lower the block sizes or num_stages; then {scan}")(fields)
    used, limit = _number(fields["used"]), _number(fields["limit"])
    return Diagnosis(
        possible_rules=(Rule.THREADS_PER_BLOCK,),
        used=used,
        limit=limit,
        message=f"The kernel is launched with {used:,} threads per block, and can have {limit:,}.",
        remedy=f"lower num_warps; then {scan}",
    )


def _dynamic_shared(fields: Fields) -> Diagnosis:
    used = _number(fields["used"]) or 0
    names = sorted((n for n in shipped_devices() if n.startswith("sm_")), key=lambda n: int(n[3:]))
    enough = [
        d.name for d in find_devices(names) if d.cuda and (d.cuda.most_shared_bytes or 0) >= used
    ]
    have = (
        f"These have that much: {', '.join(enough)}." if enough else "No NVIDIA GPU has that much."
    )
    return _shared(f"The device has less, once static memory is added. {have}", SCAN)(fields)


def _plain(message: str, remedy: str, *rules: Rule) -> Meaning:
    return lambda _: Diagnosis(possible_rules=rules, message=message, remedy=remedy)


def _sizes(fields: Fields, names: str) -> list[int]:
    return [_number(fields[name]) or 0 for name in names]


def _out_of_resources(fields: Fields) -> Diagnosis:
    kernel, block = fields.get("kernel"), "its block"
    each = ""
    if "x" in fields and (threads := prod(_sizes(fields, "xyz"))):
        block = f"a block of {threads:,} threads"
        most, fewer = (most_registers(threads, registers) for registers in _REGISTER_FILES)
        each = f" Each may have {most} on most GPUs, and {fewer} on a Jetson Nano or TX2."
    return Diagnosis(
        possible_rules=(Rule.REGISTERS,),
        kernel=kernel,
        message=f"{kernel or 'A kernel'} needs too many registers for {block}.{each}",
        remedy=f"launch fewer threads; {SCAN} says how many",
    )


def _invalid_launch(fields: Fields) -> Diagnosis:
    grid, block, kernel = _sizes(fields, "uvw"), _sizes(fields, "xyz"), fields.get("kernel")
    rebind = "bind that loop to blockIdx.x"
    for rule, used, limit, what, remedy in (
        (Rule.GRID_SIZE, grid[1], _MAX_GRID_Y_AND_Z, "blocks in y", rebind),
        (Rule.GRID_SIZE, grid[2], _MAX_GRID_Y_AND_Z, "blocks in z", rebind),
        (Rule.THREADS_PER_BLOCK, prod(block), _MAX_THREADS, "threads per block", "use fewer"),
        (Rule.BLOCK_SIZE, block[2], _MAX_BLOCK_Z, "threads in z", "move them to x or y"),
    ):
        if used > limit:
            return Diagnosis(
                possible_rules=(rule,),
                kernel=kernel,
                used=used,
                limit=limit,
                message=f"{kernel or 'A kernel'} is launched with {used:,} {what}, limit {limit:,}.",
                remedy=f"{remedy}; then {SCAN}",
            )
    return Diagnosis(
        possible_rules=(Rule.SHARED_MEMORY, Rule.THREADS_PER_BLOCK, Rule.GRID_SIZE),
        kernel=kernel,
        message="The driver refused a launch whose sizes are not too large for a GPU. It may have "
        "too much dynamic shared memory, more threads than its own bounds allow, or a size of 0.",
        remedy=ASK_THE_MODULE,
    )


def _ptx_too_new(fields: Fields) -> Diagnosis:
    version = re.match(r"[0-9]{1,4}\.[0-9]{1,4}", fields["ptx"])
    need = requirement_of(
        Image(CodeKind.PTX, version=version[0] if version else None), cuda_releases()
    )
    needs = f", which needs CUDA {need.cuda} (driver {need.driver})" if need else ""
    return Diagnosis(
        possible_rules=(Rule.PTX_VERSION,),
        message=f"The code is PTX {fields['ptx']}{needs}, "
        f"and what read it stops at {fields['current']}.",
        remedy=f"upgrade the driver, or build with an older toolkit; then {SCAN} --cuda VERSION",
    )


def _foreign_object(fields: Fields) -> Diagnosis:
    processor = elf_processor(_number(fields["machine"]) or 0)
    return Diagnosis(
        possible_rules=(Rule.HOST_ARCHITECTURE,),
        message=f"An object for {processor} was given to another processor's linker. The CUDA "
        "version is not the cause.",
        remedy="link and load it on the machine that it was built for, give export_library a "
        f"cross compiler, or build for this one; {SCAN} --host HOST checks that",
    )


def _no_loader(fields: Fields) -> Diagnosis:
    backend = fields["backend"]
    return Diagnosis(
        possible_rules=(Rule.MISSING_LIBRARY,),
        message=f"The module has {backend} code, and this TVM runtime was built without {backend}.",
        remedy=f"load it with a runtime that has it, built with USE_{backend.upper()}=ON",
    )


def family(*texts: str) -> list[Template]:
    return [template(text) for text in texts]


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
        r"E?+M\s*+[:\uff1a]\s*+(?P<machine>\d{1,5}+)\s*+[)\uff09\ufffd]"
    ),
    b"ELF",
)

MESSAGES: list[tuple[list[Template], Meaning]] = [
    (
        _in_a_function(
            "too much shared data ({used} bytes + {extra} bytes system, {limit} max)",
            "too much shared data ({used} bytes, {limit} max)",
        ),
        _shared("That is static memory, and CUDA allows more only if it is dynamic.", _SHRINK),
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
        _triton,
    ),
    (family("Failed to set the allowed dynamic shared memory size to {used}"), _dynamic_shared),
    (
        family("Shared memory size limit exceeded: requested {used}, available: {limit}"),
        _shared(_NOT_RAM, "use smaller tiles; kernelcheck devices compare A B shows who has more"),
    ),
    (
        family(
            "local memory ({used}) exceeds limit ({limit}) in function '{kernel:quoted}'",
            "local memory ({used}) exceeds limit ({limit})",
            "local memory limit exceeded ({used}) in {kernel:word}",
        ),
        _shared('AMD calls it "local" memory, or LDS.', f"shrink its buffers; then {SCAN}"),
    ),
    (
        _in_a_function("too much parameter space ({used} bytes, {limit} max)")
        + family(
            "parameter space overflowed ({used} bytes required, max {limit} bytes allowed)",
            "parameter space overflowed ({limit} bytes max)",
        ),
        partial(
            _overflow,
            Rule.PARAMETER_SIZE,
            "parameter space",
            "",
            f"pass the large arguments in a buffer; then {SCAN}",
        ),
    ),
    (
        family("too much global constant data ({used} bytes, {limit} max)"),
        partial(
            _overflow,
            Rule.CONSTANT_MEMORY,
            "constant memory",
            "That is summed over the whole module.",
            f"move the largest tables to global memory; then {SCAN}",
        ),
    ),
    (
        family("CL_INVALID_WORK_GROUP_SIZE"),
        _plain(
            "A work-group is larger than the device, or that kernel, allows. The log names neither "
            "the kernel nor the size: only the module can tell.",
            ASK_THE_MODULE,
            Rule.THREADS_PER_BLOCK,
        ),
    ),
    (
        family("CL_OUT_OF_RESOURCES"),
        _plain(
            "The OpenCL driver ran out of something, and does not say what. It may be local memory, "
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
        _out_of_resources,
    ),
    (
        family(*(f"CUDA_ERROR_INVALID_VALUE {rest}" for rest in (_NAMED_LAUNCH, _LAUNCH))),
        _invalid_launch,
    ),
    (
        family("CUDA_ERROR_NO_BINARY_FOR_GPU", "no kernel image is available for execution"),
        _plain(
            "The code was built for other GPUs, with no PTX that this one could fall back on.",
            f"{SCAN} says what is inside, and which flag adds what is missing",
            Rule.KERNEL_IMAGE,
        ),
    ),
    (
        family("Unsupported .version {ptx:version}; current version is '{current:version}'"),
        _ptx_too_new,
    ),
    (
        family(
            "PTX was compiled with an unsupported toolchain", "CUDA_ERROR_UNSUPPORTED_PTX_VERSION"
        ),
        _plain(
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
        _plain(
            "The driver refused the module, and hid why. It may be PTX for a newer GPU, too much "
            "shared or constant memory, a driver that is too old, or a broken installation.",
            ASK_THE_MODULE,
            *(Rule.KERNEL_IMAGE, Rule.SHARED_MEMORY, Rule.CONSTANT_MEMORY, Rule.PARAMETER_SIZE),
            *(Rule.PTX_VERSION, Rule.COMPILATION),
        ),
    ),
    ([*family("Relocations in generic ELF (EM: {machine})"), _GENERIC_ELF], _foreign_object),
    (
        # Later releases put the name in braces.
        family(
            *(
                f"inary was created using {name} but a loader"
                for name in ("{backend:word}", "{{backend:word}}")
            )
        ),
        _no_loader,
    ),
    (
        family("access violation reading"),
        _plain(
            "Native code crashed on Windows. Under relay.build that is TVM's compiler itself. It is "
            "no device limit, and the log does not give the cause.",
            "build the same model on Linux or with another TVM, which may report a real error",
            Rule.COMPILATION,
        ),
    ),
]
