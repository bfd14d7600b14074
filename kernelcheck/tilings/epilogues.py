"""What a kernel does to each sum before it stores it: bias, scale, activation and the like."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeVar

_Value = TypeVar("_Value")

OPERATORS = (
    *("+", "-", "*", "/", "negate", "<", "<=", ">", ">=", "?"),
    *("max", "min", "fabs", "exp", "log", "pow", "sqrt", "rsqrt", "tanh", "erf"),
)


@dataclass(frozen=True)
class Total:
    """The sum over products."""


@dataclass(frozen=True)
class Parameter:
    """An element of the tensor at this position among the kernel's parameters."""

    position: int


@dataclass(frozen=True)
class Step:
    operator: str
    operands: tuple["Tail", ...]


Leaf = Total | Parameter | float
Tail = Leaf | Step


def parts(tail: Tail) -> Iterator[Tail]:
    yield tail
    for operand in tail.operands if isinstance(tail, Step) else ():
        yield from parts(operand)


def evaluate(
    tail: Tail, leaf: Callable[[Leaf], _Value], operators: Mapping[str, Callable[..., _Value]]
) -> _Value:
    if isinstance(tail, Step):
        return operators[tail.operator](*(evaluate(o, leaf, operators) for o in tail.operands))
    return leaf(tail)


@dataclass(frozen=True)
class Outline:
    """What a kernel's source says outright. Its geometry has to be found by running it."""

    parameter_count: int
    dtype: str
    total_dtype: str
    output: int
    tail: Tail

    @property
    def extras(self) -> list[int]:
        """The parameters that the tail reads."""
        return sorted({each.position for each in parts(self.tail) if isinstance(each, Parameter)})
