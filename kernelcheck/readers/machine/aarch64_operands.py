"""The operands of AArch64 instructions, and how each is read and written."""

import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from kernelcheck.readers.machine.effects import (
    Assign,
    Effect,
    Expression,
    compute,
    constant,
    derived,
    element,
    elements,
    extend,
    image_address,
    lane,
    packed,
    register,
    shifted,
    unknown,
)

_OPERAND = re.compile(r"(?:\[[^\]]*\]!?|\{[^}]*\}(?:\[\d+\])?|[^,\[{]|\[\d+\])+")
_REGISTER = re.compile(r"([xwbhsdqvz])(\d+)(?:\.(\d*[bhsdq]))?(?:\[(\d+)\])?")
_BITS = {"b": 8, "h": 16, "w": 32, "s": 32, "x": 64, "d": 64, "q": 128, "v": 128, "z": 128}
_HALF_WIDTH_SHAPES = ("8b", "4h", "2s", "1d")
_ALIASES = {"fp": "x29", "lr": "x30", "ip0": "x16", "ip1": "x17"}
_EXTENSIONS = {"uxtw": (32, False), "sxtw": (32, True), "lsl": (64, False), "sxtx": (64, True)}
_ZERO = constant(0)


@dataclass(frozen=True)
class Register:
    names: tuple[str, ...]
    """Its 64-bit lanes: one for a general register, two for a vector, none for `xzr`."""
    bits: int
    shape: str = ""
    """As in `v0.2d`."""
    index: int | None = None
    """As in `v0.d[1]`."""
    is_scalable: bool = False

    @property
    def is_vector(self) -> bool:
        return len(self.names) == 2

    @property
    def is_whole(self) -> bool:
        return self.index is None and not self.is_scalable

    def read(self) -> list[Expression]:
        if not self.names:
            return [_ZERO]
        if self.index is not None:
            return [element([register(name) for name in self.names], self.index, self.bits)]
        if self.bits == 128:
            return [register(name) for name in self.names]
        return [extend(register(self.names[0]), self.bits)]

    def write(self, lanes: Sequence[Expression]) -> list[Effect]:
        if self.index is not None:
            if self.bits not in (32, 64) or self.is_scalable:
                return self.destroy()
            parts = elements([register(name) for name in self.names], self.bits)
            parts[self.index] = lanes[0]
            return list(map(Assign, self.names, packed(parts, self.bits)))
        values = lanes if self.bits == 128 else [extend(lanes[0], self.bits), _ZERO]
        return [Assign(name, value) for name, value in zip(self.names, values, strict=False)]

    def destroy(self) -> list[Effect]:
        return [Assign(name, unknown) for name in self.names]


def split_operands(text: str) -> list[str]:
    return [operand.strip() for operand in _OPERAND.findall(text)]


@cache
def parse_register(text: str) -> Register | None:
    if text in ("sp", "wsp", "xzr", "wzr"):
        return Register(("sp",) if "sp" in text else (), 32 if text[0] == "w" else 64)
    match = _REGISTER.fullmatch(_ALIASES.get(text, text))
    if match is None:
        return None
    kind, number, shape, index = match.groups("")
    if kind in "xw":
        return Register((f"x{number}",), _BITS[kind])
    names = (lane(int(number), 0), lane(int(number), 1))
    if index:
        return Register(names, _BITS[shape[-1:] or "q"], shape, int(index), kind == "z")
    bits = 64 if shape in _HALF_WIDTH_SHAPES else _BITS[kind]
    return Register(names, bits, shape, is_scalable=kind == "z")


def immediate(text: str) -> int:
    digits = text.removeprefix("#")
    return int(digits, 16 if "x" in digits else 10)


def read(text: str) -> Expression:
    if re.fullmatch(r"#-?(?:0x[0-9a-f]+|\d+)", text):
        return constant(immediate(text))
    source = parse_register(text)
    return source.read()[0] if source else unknown


def modified(text: str, modifiers: Sequence[str]) -> Expression:
    """An operand, with the `lsl #3` or `sxtw` that may follow it."""
    if not modifiers:
        return read(text)
    kind, _, amount = modifiers[0].partition(" ")
    if kind not in _EXTENSIONS:
        return derived([read(text)])
    return shifted(extend(read(text), *_EXTENSIONS[kind]), immediate(amount or "0"))


def address_and_writeback(operands: Sequence[str]) -> tuple[Expression, list[Effect]]:
    """`[x1, #8]`, `[x1, #8]!`, `[x1], #8`, `[x1, x2, lsl #3]`, or a literal's address."""
    text, *after = operands
    if text.startswith("#"):
        return image_address(immediate(text)), []
    name, *offset = text.strip("[]!").split(", ")
    base = parse_register(name)
    if base is None or base.is_vector:
        return unknown, []
    address = read(name)
    if offset:
        address = compute(operator.add, address, modified(offset[0], offset[1:]))
    if after:
        return address, base.write([compute(operator.add, address, read(after[0]))])
    return address, base.write([address]) if text.endswith("!") else []
