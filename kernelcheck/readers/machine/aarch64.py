"""AArch64, from capstone's text. What is not modelled here writes no constant."""

import operator
import re
from functools import lru_cache

import capstone

from kernelcheck.readers.hosts.code import HostCode
from kernelcheck.readers.machine.aarch64_operands import (
    address_and_writeback,
    immediate,
    modified,
    parse_register,
    read,
    split_operands,
)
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
    elements,
    elementwise,
    extend,
    image_address,
    lane,
    load,
    packed,
    plus,
    register,
    select,
    unknown,
)
from kernelcheck.readers.machine.graph import InstructionSet, Text

_FLOWS = {
    **dict.fromkeys(("bl", "blr", "blraa", "blraaz"), Flow.CALL),
    **dict.fromkeys(("b", "br", "braa", "braaz"), Flow.JUMP),
    **dict.fromkeys(("cbz", "cbnz", "tbz", "tbnz"), Flow.BRANCH),
    **dict.fromkeys(("ret", "retaa", "retab"), Flow.RETURN),
    **dict.fromkeys(("brk", "udf", "hlt"), Flow.TRAP),
}
_ARITHMETIC = {
    "add": operator.add,
    "sub": operator.sub,
    "and": operator.and_,
    "orr": operator.or_,
    "eor": operator.xor,
}
_SETS_FLAGS = {"adds", "subs", "ands", "bics", "negs", "adcs", "sbcs", "ngcs"}
_COMPARES = {"cmp", "cmn", "tst", "ccmp", "ccmn", "fcmp", "fcmpe", "fccmp", "fccmpe"}
_READS_FLAGS = re.compile(r"cs\w+|cin[cv]|cneg|f?ccm\w+|(?:adc|sbc|ngc)s?|fcsel")
_READS_TARGET = {"bfi", "bfxil", "bfm", "bfc"}
_LOAD_OR_STORE = re.compile(r"(ld|st)(?:u?r|(n?p))(s?)([bhw]?)")
_ELEMENT_BYTES = {"b": 1, "h": 2, "w": 4}
_ELEMENTWISE = {"add", "sub", "mul", "neg", "shl", "sshr", "ushr", "sshl", "ushl", "smax", "smin"}
_WIDENING = {"sshll": True, "ushll": False, "sxtl": True, "uxtl": False}


def translate(text: Text, _code: HostCode) -> Instruction:
    return _translate(text.mnemonic, text.operands)


@lru_cache(maxsize=1 << 16)
def _translate(mnemonic: str, operand_text: str) -> Instruction:
    operands = split_operands(operand_text)
    if flow := Flow.BRANCH if mnemonic.startswith(("b.", "bc.")) else _FLOWS.get(mnemonic):
        is_direct = flow is not Flow.TRAP and operands and operands[-1].startswith("#")
        return Instruction(flow=flow, target=immediate(operands[-1]) if is_direct else None)
    if access := _LOAD_OR_STORE.fullmatch(mnemonic):
        effects = _memory_effects(access, operands)
    elif operands and operands[0].startswith("v"):
        effects = _vector_effects(mnemonic, operands)
    else:
        effects = _scalar_effects(mnemonic, operands)
    return Instruction(tuple(effects or _unmodelled(mnemonic, operands)))


def _memory_effects(access: re.Match[str], operands: list[str]) -> list[Effect]:
    direction, pair, sign, narrow = access.groups("")
    count = 2 if pair else 1
    registers = [each for each in map(parse_register, operands[:count]) if each and each.is_whole]
    if len(registers) < count:
        return []
    address, effects = address_and_writeback(operands[count:])
    offset = 0
    for each in registers:
        size = _ELEMENT_BYTES.get(narrow) or min(each.bits // 8, 8)
        places = [plus(address, offset + 8 * index) for index in range(len(each.read()))]
        offset += size * len(places)
        if direction == "st":
            effects += [Store(p, size, value) for p, value in zip(places, each.read(), strict=True)]
        else:
            effects += each.write([extend(load(p, size), 8 * size, bool(sign)) for p in places])
    return effects


def _scalar_effects(mnemonic: str, operands: list[str]) -> list[Effect]:
    target = parse_register(operands[0]) if operands else None
    if target is None or not target.is_whole or (value := _scalar(mnemonic, operands)) is None:
        return []
    flags = [Assign(FLAGS, derived([value]))] if mnemonic in _SETS_FLAGS else []
    return [*target.write([value]), *flags]


def _scalar(mnemonic: str, operands: list[str]) -> Expression | None:
    match mnemonic, operands[1:]:
        case "adr" | "adrp", [address]:
            return image_address(immediate(address))
        case "mov" | "movz", [source, *shift]:
            return modified(source, shift)
        case "fmov" | "umov", [source] if not source.startswith("#"):
            return read(source)
        case "movi", [source]:
            return read(source)
        case "movn", [source, *shift]:
            return compute(operator.xor, modified(source, shift), constant(-1))
        case "movk", [source, *shift]:
            mask = compute(operator.xor, modified("#0xffff", shift), constant(-1))
            kept = compute(operator.and_, read(operands[0]), mask)
            return compute(operator.or_, kept, modified(source, shift))
        case "sxtw", [source]:
            return extend(read(source), 32, is_signed=True)
        case "csel", [one, other, _]:
            return select(read(one), read(other))
        case _, [left, right, *shift] if operation := _ARITHMETIC.get(mnemonic.removesuffix("s")):
            return compute(operation, read(left), modified(right, shift))
    return None


def _vector_effects(mnemonic: str, operands: list[str]) -> list[Effect]:
    target = parse_register(operands[0])
    if target is None:
        return []
    sources = [each.read() for each in map(parse_register, operands[1:]) if each]
    lanes: list[Expression] = []
    bits = 32 if target.shape in ("2s", "4s") else 64
    match mnemonic, target.shape, operands[1:]:
        case "mov" | "ins" | "fmov", "16b" | "8b" | "d" | "s", [_] if sources:
            lanes = sources[0]
        case "dup" | "movi", "2d" | "2s" | "4s", [source, *shift]:
            lanes = packed([modified(source, shift)] * (target.bits // bits), bits)
        case _, "2d", [_] | [_, "#0"] if mnemonic.removesuffix("2") in _WIDENING and sources:
            is_signed = _WIDENING[mnemonic.removesuffix("2")]
            lanes = [extend(value, 32, is_signed) for value in elements(sources[0][-1:], 32)]
        case _, "2d" | "2s" | "4s", _ if mnemonic in _ELEMENTWISE and sources:
            lanes = elementwise(sources, bits)
        case _, "16b" | "8b", _ if mnemonic in ("and", "orr") and sources:
            lanes = elementwise(sources, 32)
    if target.is_whole and len(lanes) != target.bits // 64:
        return []
    return target.write(lanes) if lanes else []


def _unmodelled(mnemonic: str, operands: list[str]) -> list[Effect]:
    """Its first operand depends on the others. With a memory operand, nothing it names is kept."""
    if any(operand.startswith("[") for operand in operands):
        return _unmodelled_access(mnemonic, operands)
    named = [each for each in map(parse_register, operands) if each]
    if not named:
        return []
    keeps_first = mnemonic in _COMPARES or mnemonic in _READS_TARGET
    inputs = [value for each in named[0 if keeps_first else 1 :] for value in each.read()]
    result = derived([*inputs, *[register(FLAGS)] * bool(_READS_FLAGS.fullmatch(mnemonic))])
    if mnemonic in _COMPARES:
        return [Assign(FLAGS, result)]
    flags = [Assign(FLAGS, result)] if mnemonic in _SETS_FLAGS else []
    return [*(named[0].destroy() if named[0].is_vector else named[0].write([result])), *flags]


def _unmodelled_access(mnemonic: str, operands: list[str]) -> list[Effect]:
    if mnemonic.startswith("prf"):
        return []
    position = next(index for index, operand in enumerate(operands) if operand.startswith("["))
    address, effects = address_and_writeback(operands[position:])
    for name in re.findall(r"\w+", " ".join(operands[:position])):
        effects += each.destroy() if (each := parse_register(name)) else []
    is_plain_load = re.match(r"ld(?:\d|[at]?x?r)", mnemonic)
    return effects if is_plain_load else [*effects, Store(address, None, unknown)]


_PRESERVED = frozenset(
    {"sp", *(f"x{n}" for n in range(19, 30)), *(lane(v, 0) for v in range(8, 16))}
)

STANDARD = InstructionSet(
    (capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM),
    Convention(tuple(f"x{number}" for number in range(8)), "x0", "sp", _PRESERVED, 0),
    translate,
)
