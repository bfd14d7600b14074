"""The small language that each instruction set is translated into.

An expression is a function from a state to a value. A vector register is a row of 64-bit
registers, so there are only scalars here.
"""

import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from kernelcheck.readers.machine.state import State, is_on_stack
from kernelcheck.readers.machine.values import (
    IMAGE,
    UNKNOWN,
    Address,
    Argument,
    Halves,
    Value,
    derive,
    half,
    signed,
    unsigned,
)

Expression = Callable[[State], Value]
Operation = Callable[[int, int], int]

FLAGS = "flags"
"""Never a constant. It only says whether a conditional move depends on the inputs."""


def unknown(_state: State) -> Value:
    return UNKNOWN


def constant(number: int) -> Expression:
    value = unsigned(number)
    return lambda _state: value


def image_address(offset: int) -> Expression:
    address = Address(IMAGE, offset)
    return lambda _state: address


def register(name: str) -> Expression:
    return lambda state: state.registers.get(name, UNKNOWN)


def load(address: Expression, size: int) -> Expression:
    return lambda state: state.load(address(state), size)


def derived(inputs: Iterable[Expression]) -> Expression:
    listed = tuple(inputs)
    return lambda state: derive([each(state) for each in listed])


def extend(source: Expression, bits: int, is_signed: bool = False) -> Expression:
    """The low `bits` of `source`, widened to 64."""

    def evaluate(state: State) -> Value:
        value = source(state)
        if isinstance(value, Halves):
            value = value.low
        if isinstance(value, int):
            return unsigned(signed(value, bits)) if is_signed else unsigned(value, bits)
        return derive([value])

    return source if bits == 64 else evaluate


def element(lanes: Sequence[Expression], index: int, bits: int) -> Expression:
    """One element of a vector, widened with zeros."""
    number, shift = divmod(index * bits, 64)
    whole = lanes[number] if number < len(lanes) else unknown
    if bits == 64:
        return whole
    word: Expression = lambda state: half(whole(state), shift // 32)  # noqa: E731
    return extend(compute(operator.rshift, word, constant(shift % 32)), bits)


def elements(lanes: Sequence[Expression], bits: int) -> list[Expression]:
    return [element(lanes, index, bits) for index in range(len(lanes) * 64 // bits)]


def packed(values: Sequence[Expression], bits: int) -> list[Expression]:
    """The lanes that hold these 32-bit or 64-bit elements."""
    return list(values) if bits == 64 else list(map(_pair, values[::2], values[1::2]))


def _pair(low: Expression, high: Expression) -> Expression:
    def evaluate(state: State) -> Value:
        first, second = half(low(state), 0), half(high(state), 0)
        if isinstance(first, int) and isinstance(second, int):
            return second << 32 | first
        return Halves(first, second)

    return evaluate


def elementwise(sources: Sequence[Sequence[Expression]], bits: int) -> list[Expression]:
    """Vector arithmetic that is not carried out: each element depends on those in its position."""
    columns = zip(*(elements(lanes, bits) for lanes in sources), strict=False)
    return packed([derived(column) for column in columns], bits)


def compute(operation: Operation, left: Expression, right: Expression) -> Expression:
    def evaluate(state: State) -> Value:
        one, other = left(state), right(state)
        if isinstance(one, int) and isinstance(other, int):
            return unsigned(operation(one, other))
        if isinstance(one, Address):
            return _move_address(operation, one, other)
        if isinstance(other, Address) and operation is operator.add:
            return _move_address(operation, other, one)
        return derive((one, other))

    return evaluate


def plus(base: Expression, offset: int) -> Expression:
    return compute(operator.add, base, constant(offset)) if offset else base


def shifted(source: Expression, bits: int) -> Expression:
    return compute(operator.lshift, source, constant(bits)) if bits else source


def select(one: Expression, other: Expression) -> Expression:
    """A conditional move."""

    def evaluate(state: State) -> Value:
        first, second = one(state), other(state)
        if first == second:
            return first
        return derive((first, second, state.registers.get(FLAGS, UNKNOWN)))

    return evaluate


def _move_address(operation: Operation, address: Address, by: Value) -> Value:
    is_constant_step = operation in (operator.add, operator.sub) and isinstance(by, int)
    if isinstance(address.base, Argument) and not is_constant_step:
        return derive((address, by))
    # Compilers add with `or` where they know the low bits to be clear.
    if operation in (operator.add, operator.sub, operator.or_) and not isinstance(by, Address):
        if address.offset is None or not isinstance(by, int):
            return Address(address.base, None)
        step = -signed(by) if operation is operator.sub else signed(by)
        return Address(address.base, address.offset + step)
    if operation is operator.and_ and isinstance(by, int) and signed(by) < 0:
        # Aligning the stack moves it by an unknown amount, to what is in effect a new frame.
        if is_on_stack(address) and address.offset is not None:
            return Address((address, by), 0)
        return Address(address.base, None)
    return UNKNOWN


@dataclass(frozen=True)
class Assign:
    name: str
    value: Expression


@dataclass(frozen=True)
class Store:
    address: Expression
    size: int | None
    """None for a write of unknown length."""
    value: Expression = unknown


Effect = Assign | Store


def apply(effects: tuple[Effect, ...], state: State) -> None:
    """All of an instruction's effects read the state as it was before any of them."""
    pending = [
        (effect, effect.value(state), effect.address(state) if isinstance(effect, Store) else None)
        for effect in effects
    ]
    for effect, value, address in pending:
        if isinstance(effect, Assign):
            state.registers[effect.name] = value
            if isinstance(value, Address):
                state.note(value)
        elif address is not None and effect.size is not None and effect.size <= 8:
            state.store(address, effect.size, value)
        elif address is not None:
            state.forget(address, effect.size)


class Flow(Enum):
    NEXT = auto()
    CALL = auto()
    JUMP = auto()
    BRANCH = auto()
    """To its target or to the next instruction. Both ways are always followed."""
    RETURN = auto()
    TRAP = auto()


@dataclass(frozen=True)
class Instruction:
    effects: tuple[Effect, ...] = ()
    flow: Flow = Flow.NEXT
    target: int | None = None
    """None where a call or a jump goes through a pointer."""


@dataclass(frozen=True)
class Convention:
    """How functions are called."""

    arguments: tuple[str, ...]
    result: str
    stack_pointer: str
    preserved: frozenset[str]
    return_address_bytes: int
    """What a call pushes."""


def lane(vector: int, index: int) -> str:
    return f"v{vector}.{index}"
