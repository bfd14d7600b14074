"""From the numbers and names in a message to its diagnosis."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, partial
from math import prod

from kernelcheck.devices.database import shipped_devices
from kernelcheck.devices.lookup import find_devices
from kernelcheck.devices.releases import cuda_releases
from kernelcheck.diagnosis.readings import Command, Reading, Remedy
from kernelcheck.rules.catalogue.ptx_version import requirement_of
from kernelcheck.rules.occupancy import most_registers
from kernelcheck.vocabulary.diagnoses import Evidence
from kernelcheck.vocabulary.findings import Rule
from kernelcheck.vocabulary.images import CodeKind, Image
from kernelcheck.vocabulary.library_products import component_of
from kernelcheck.vocabulary.processors import elf_processor

Fields = Mapping[str, str]
Meaning = Callable[[Fields], Reading]

FOR_THIS_HOST = Remedy("build it for this machine; then", Command.SCAN, "--host HOST")

# The same on every CUDA device from 3.5.
_MAX_THREADS, _MAX_BLOCK_Z, _MAX_GRID_Y_AND_Z = 1024, 64, 65535
_REGISTER_FILES = (65536, 32768)
_SHARED = "on-chip shared memory per block"
NOT_RAM = "That is not the GPU's RAM: the kernel's tiles are too large."


def _number(text: str | None) -> int | None:
    if match := re.match(r"0x[0-9a-fA-F]{1,16}|[0-9]{1,19}", text or ""):
        return int(match[0], 16 if "x" in match[0] else 10)
    return None


def overflow(rule: Rule, what: str, why: str, remedy: Remedy, fields: Fields) -> Reading:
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
    return Reading(
        possible_rules=(rule,),
        kernel=kernel,
        used=used,
        limit=limit,
        message=message,
        remedy=remedy,
    )


def shared(why: str, remedy: Remedy) -> Meaning:
    return partial(overflow, Rule.SHARED_MEMORY, _SHARED, why, remedy)


def triton(fields: Fields) -> Reading:
    if fields.get("kernel") != "threads":
        return shared(
            NOT_RAM, Remedy("lower the block sizes or num_stages; then", Command.SCAN_TRITON)
        )(fields)
    used, limit = _number(fields["used"]), _number(fields["limit"])
    return Reading(
        possible_rules=(Rule.THREADS_PER_BLOCK,),
        used=used,
        limit=limit,
        message=f"The kernel is launched with {used:,} threads per block, and can have {limit:,}.",
        remedy=Remedy("lower num_warps; then", Command.SCAN_TRITON),
    )


def dynamic_shared(fields: Fields) -> Reading:
    used = _number(fields["used"]) or 0
    enough = [name for name, most in _most_shared_bytes().items() if most >= used]
    have = (
        f"These have that much: {', '.join(enough)}." if enough else "No NVIDIA GPU has that much."
    )
    why = f"The device has less, once static memory is added. {have}"
    return shared(why, Remedy("use smaller tiles; then", Command.SCAN))(fields)


@cache
def _most_shared_bytes() -> dict[str, int]:
    names = sorted((n for n in shipped_devices() if n.startswith("sm_")), key=lambda n: int(n[3:]))
    return {d.name: d.cuda.most_shared_bytes or 0 for d in find_devices(names) if d.cuda}


def plain(message: str, remedy: Remedy, *rules: Rule) -> Meaning:
    return lambda _: Reading(possible_rules=rules, message=message, remedy=remedy)


def at_launch(meaning: Meaning) -> Meaning:
    return lambda fields: replace(meaning(fields), evidence=Evidence.LAUNCHES)


def outside_the_module(meaning: Meaning) -> Meaning:
    return lambda fields: replace(meaning(fields), evidence=Evidence.NONE)


def part_of(library: str) -> str:
    component = component_of(library)
    return f" It is part of {component}." if component else ""


def _sizes(fields: Fields, names: str) -> list[int]:
    return [_number(fields[name]) or 0 for name in names]


def out_of_resources(fields: Fields) -> Reading:
    kernel, block = fields.get("kernel"), "its block"
    each = ""
    if "x" in fields and (threads := prod(_sizes(fields, "xyz"))):
        block = f"a block of {threads:,} threads"
        most, fewer = (most_registers(threads, registers) for registers in _REGISTER_FILES)
        each = f" Each may have {most} on most GPUs, and {fewer} on a Jetson Nano or TX2."
    return Reading(
        possible_rules=(Rule.REGISTERS,),
        kernel=kernel,
        message=f"{kernel or 'A kernel'} needs too many registers for {block}.{each}",
        remedy=Remedy("launch fewer threads; to see how many,", Command.SCAN),
    )


def invalid_launch(fields: Fields) -> Reading:
    grid, block, kernel = _sizes(fields, "uvw"), _sizes(fields, "xyz"), fields.get("kernel")
    rebind = "bind that loop to blockIdx.x"
    for rule, used, limit, what, remedy in (
        (Rule.GRID_SIZE, grid[1], _MAX_GRID_Y_AND_Z, "blocks in y", rebind),
        (Rule.GRID_SIZE, grid[2], _MAX_GRID_Y_AND_Z, "blocks in z", rebind),
        (Rule.THREADS_PER_BLOCK, prod(block), _MAX_THREADS, "threads per block", "use fewer"),
        (Rule.BLOCK_SIZE, block[2], _MAX_BLOCK_Z, "threads in z", "move them to x or y"),
    ):
        if used > limit:
            return Reading(
                possible_rules=(rule,),
                kernel=kernel,
                used=used,
                limit=limit,
                message=f"{kernel or 'A kernel'} launches {used:,} {what}, limit {limit:,}.",
                remedy=Remedy(f"{remedy}; then", Command.SCAN),
            )
    return Reading(
        possible_rules=(Rule.SHARED_MEMORY, Rule.THREADS_PER_BLOCK, Rule.GRID_SIZE),
        kernel=kernel,
        message="The driver refused a launch whose sizes are not too large for a GPU. It may have "
        "too much dynamic shared memory, more threads than its own bounds allow, or a size of 0.",
        remedy=Remedy("", Command.ASK_THE_MODULE),
    )


def ptx_too_new(fields: Fields) -> Reading:
    version = re.match(r"[0-9]{1,4}\.[0-9]{1,4}", fields["ptx"])
    need = requirement_of(
        Image(CodeKind.PTX, version=version[0] if version else None), cuda_releases()
    )
    needs = f", which needs CUDA {need.cuda} (driver {need.driver})" if need else ""
    readers = (release.version for release in cuda_releases() if release.ptx == fields["current"])
    cuda = next(readers, "VERSION")
    return Reading(
        possible_rules=(Rule.PTX_VERSION,),
        message=f"The code is PTX {fields['ptx']}{needs}, "
        f"and what read it stops at {fields['current']}.",
        remedy=Remedy(
            "upgrade the driver, or build with an older toolkit; then",
            Command.SCAN,
            f"--cuda {cuda}",
        ),
    )


def foreign_object(fields: Fields) -> Reading:
    processor = elf_processor(_number(fields["machine"]) or 0)
    return Reading(
        possible_rules=(Rule.HOST_ARCHITECTURE,),
        message=f"An object for {processor} was given to another processor's linker. The CUDA "
        "version is not the cause.",
        remedy=Remedy(
            "link and load it on the machine that it was built for, give export_library a "
            "cross compiler, or build for this one; then",
            Command.SCAN,
            "--host HOST",
        ),
    )


def no_loader(fields: Fields) -> Reading:
    backend = fields["backend"]
    return Reading(
        possible_rules=(Rule.MISSING_LIBRARY,),
        message=f"The module has {backend} code, and this TVM runtime was built without {backend}.",
        remedy=Remedy(f"load it with a runtime that has it, built with USE_{backend.upper()}=ON"),
    )
