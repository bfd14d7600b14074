"""x86-64, from capstone's Intel syntax. What is not modelled here writes no constant."""

import operator
import re
from collections.abc import Iterator
from functools import cache, lru_cache

import capstone

from kernelcheck.readers.hosts.code import HostCode
from kernelcheck.readers.machine import x86_vectors
from kernelcheck.readers.machine.effects import (
    FLAGS,
    Assign,
    Convention,
    Effect,
    Expression,
    Flow,
    Instruction,
    Store,
    compute,
    constant,
    derived,
    extend,
    lane,
    load,
    plus,
    register,
    select,
    unknown,
)
from kernelcheck.readers.machine.graph import InstructionSet, Text
from kernelcheck.readers.machine.x86_operands import (
    General,
    Memory,
    Operand,
    Other,
    Vector,
    parse_operand,
)

_SETTINGS = (capstone.CS_ARCH_X86, capstone.CS_MODE_64)
_ARITHMETIC = {
    "add": operator.add,
    "sub": operator.sub,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
}
_STEPS = {"inc": 1, "dec": -1}
_EXTENSIONS = {"mov": False, "movabs": False, "movzx": False, "movsx": True, "movsxd": True}
_NO_EFFECT = {"nop", "endbr64", "vzeroupper", "pause"}
_TRAPS = {"ud2", "int3", "hlt"}
_HINT_PREFIX = re.compile(r"^(?:bnd|notrack|repz(?= ret)) ")
_RIP_RELATIVE = re.compile(r"rip(?: ([+-]) (\w+))?")
_SUBTRACT_RAX_FROM_RSP = (b"\x48\x29\xc4", b"\x48\x2b\xe0")
_STACK = register("rsp")


def translate(text: Text, code: HostCode) -> Instruction:
    following = text.address + text.size
    mnemonic, operands = text.mnemonic, text.operands
    if mnemonic == "call" and code.read_only_bytes(following, 3) in _SUBTRACT_RAX_FROM_RSP:
        return Instruction()  # Windows' probe of a large frame, which keeps every register.
    if "rip" in operands:
        operands = _RIP_RELATIVE.sub(
            lambda match: f"@{following + int((match[1] or '') + (match[2] or '0'), 0)}", operands
        )
    return _translate(mnemonic, operands) or _unmodelled(text, operands, code)


@lru_cache(maxsize=1 << 16)
def _translate(mnemonic: str, operand_text: str) -> Instruction | None:
    mnemonic = _HINT_PREFIX.sub("", mnemonic)
    is_direct = operand_text[:1].isdigit() and "," not in operand_text
    target = int(operand_text, 0) if is_direct else None
    if mnemonic in ("call", "jmp"):
        return Instruction(flow=Flow.CALL if mnemonic == "call" else Flow.JUMP, target=target)
    if mnemonic.startswith(("j", "loop")):
        counted = (Assign("rcx", unknown),) if mnemonic.startswith("loop") else ()
        return Instruction(counted, Flow.BRANCH, target)
    if mnemonic == "ret" or mnemonic in _TRAPS:
        return Instruction(flow=Flow.RETURN if mnemonic == "ret" else Flow.TRAP)
    if mnemonic in _NO_EFFECT:
        return Instruction()

    operands = [parse_operand(text) for text in operand_text.split(", ") if text]
    if any(isinstance(operand, Other) for operand in operands):
        return None
    if any(isinstance(operand, Vector) for operand in operands):
        effects = x86_vectors.effects(mnemonic, operands)
    else:
        effects = (
            _stack_effects(mnemonic, operands)
            or _scalar_effects(mnemonic, operands)
            or _conditional_effects(mnemonic, operands)
        )
    return Instruction(tuple(effects)) if effects else None


def _stack_effects(mnemonic: str, operands: list[Operand]) -> list[Effect]:
    match mnemonic, operands:
        case "push", [source]:
            return [Store(plus(_STACK, -8), 8, source.read()), Assign("rsp", plus(_STACK, -8))]
        case "pop", [target]:
            return [Assign("rsp", plus(_STACK, 8)), target.write(load(_STACK, 8))]
        case "leave", []:
            frame = register("rbp")
            return [Assign("rsp", plus(frame, 8)), Assign("rbp", load(frame, 8))]
    return []


def _scalar_effects(mnemonic: str, operands: list[Operand]) -> list[Effect]:
    match mnemonic, operands:
        case _, [target, source] if mnemonic in _EXTENSIONS:
            return [target.write(extend(source.read(), source.bits, _EXTENSIONS[mnemonic]))]
        case "cdqe", []:
            return [Assign("rax", extend(register("rax"), 32, is_signed=True))]
        case "lea", [target, Memory(address=address)]:
            return [target.write(address)]
        case "xor" | "sub", [target, source] if target == source:
            return [target.write(constant(0)), Assign(FLAGS, unknown)]
        case _, [target, source] if mnemonic in _ARITHMETIC:
            return _with_flags(target, compute(_ARITHMETIC[mnemonic], target.read(), source.read()))
        case _, [target] if mnemonic in _STEPS:
            return _with_flags(target, plus(target.read(), _STEPS[mnemonic]))
    return []


def _conditional_effects(mnemonic: str, operands: list[Operand]) -> list[Effect]:
    match mnemonic, operands:
        case "sbb", [target, source] if target == source:
            return [target.write(derived([register(FLAGS)]))]
        case "cmp" | "test" | "bt", _:
            return [Assign(FLAGS, derived(operand.read() for operand in operands))]
        case _, [target, source] if mnemonic.startswith("cmov"):
            return [target.write(select(target.read(), source.read()))]
        case _, [target] if mnemonic.startswith("set"):
            return [target.write(derived([register(FLAGS)]))]
    return []


def _with_flags(target: Operand, result: Expression) -> list[Effect]:
    return [target.write(result), Assign(FLAGS, derived([result]))]


def _unmodelled(text: Text, operand_text: str, code: HostCode) -> Instruction:
    """Whatever it writes depends on whatever it reads. Capstone knows its implicit registers."""
    data = code.read_only_bytes(text.address, text.size)
    detail = next(_detailed_decoder().disasm(data, text.address))
    read, written = ([detail.reg_name(each) for each in side] for side in detail.regs_access())
    # A mask, as in `zmm0 {k1}`, is no part of where the result goes.
    operands = [parse_operand(part.split(" {")[0]) for part in operand_text.split(", ") if part]
    named = [operand for operand in map(parse_operand, written) if not isinstance(operand, Other)]
    is_string = text.mnemonic.startswith(("rep", "stos", "movs"))
    stores = [
        Store(operand.address, None if is_string else operand.bits // 8 or None)
        for index, operand in enumerate(operands)
        if isinstance(operand, Memory) and (index == 0 or "xchg" in text.mnemonic)
    ]
    # Capstone's tables miss some writes, and the first operand is nearly always one.
    targets = [operand for operand in (*named, *operands[:1]) if not isinstance(operand, Memory)]
    result = derived(_inputs(read, operands))
    effects = [effect for target in targets for effect in _overwrite(target, result)]
    flags = [Assign(FLAGS, result)] if "rflags" in written else []
    return Instruction((*effects, *stores, *flags))


def _inputs(read: list[str], operands: list[Operand]) -> Iterator[Expression]:
    memory = [operand for operand in operands if isinstance(operand, Memory)]
    yield from (operand.read() for operand in memory)
    for name in read:
        if name == "rflags":
            yield register(FLAGS)
        elif not any(name in operand.registers for operand in memory) and name != "rip":
            yield each.read() if isinstance(each := parse_operand(name), General) else unknown


def _overwrite(target: Operand, result: Expression) -> list[Effect]:
    if isinstance(target, Vector):
        return [Assign(lane(target.number, index), unknown) for index in range(8)]
    return [target.write(result)] if isinstance(target, General) else []


@cache
def _detailed_decoder() -> capstone.Cs:
    decoder = capstone.Cs(*_SETTINGS)
    decoder.detail = True
    return decoder


_ALWAYS_PRESERVED = frozenset({"rsp", "rbp", "rbx", "r12", "r13", "r14", "r15"})
_WINDOWS_PRESERVED = {"rsi", "rdi", *(lane(v, index) for v in range(6, 16) for index in (0, 1))}

SYSTEM_V = InstructionSet(
    _SETTINGS,
    Convention(("rdi", "rsi", "rdx", "rcx", "r8", "r9"), "rax", "rsp", _ALWAYS_PRESERVED, 8),
    translate,
)
WINDOWS = InstructionSet(
    _SETTINGS,
    Convention(("rcx", "rdx", "r8", "r9"), "rax", "rsp", _ALWAYS_PRESERVED | _WINDOWS_PRESERVED, 8),
    translate,
)
