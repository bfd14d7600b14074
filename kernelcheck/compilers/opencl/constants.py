"""Conditions that an optimiser can decide and Clang's front end cannot: `int on = 0; if (on)`."""

import operator
from collections.abc import Iterable

from clang.cindex import CursorKind

from kernelcheck.compilers.opencl import front_end
from kernelcheck.compilers.opencl.front_end import Node, children, identity

_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
_MAX_DEPTH = 6


class Constants:
    """The variables that still hold the small constant that they were declared with."""

    def __init__(self) -> None:
        self._values: dict[int, int] = {}

    def declare(self, variable: Node) -> None:
        value = front_end.integer_value(variable)
        # Every integer type agrees on these, so conversions can be ignored.
        if value is not None and 0 <= value < 128:
            self._values[identity(variable)] = value

    def forget(self, variables: Iterable[int]) -> None:
        for variable in variables:
            self._values.pop(variable, None)

    def forget_all(self) -> None:
        """For a place that later code can jump back to."""
        self._values.clear()

    def value(self, node: Node, depth: int = 0) -> int | None:
        folded = front_end.integer_value(node)
        if folded is not None or not self._values or depth > _MAX_DEPTH:
            return folded
        if node.kind == CursorKind.DECL_REF_EXPR:
            return self._values.get(identity(front_end.referenced(node)))
        if node.kind in (CursorKind.PAREN_EXPR, CursorKind.UNEXPOSED_EXPR):
            parts = children(node)
            return self.value(parts[0], depth + 1) if len(parts) == 1 else None
        is_binary = node.kind == CursorKind.BINARY_OPERATOR
        if is_binary and (compare := _COMPARISONS.get(front_end.binary_operator(node))):
            left, right = (self.value(part, depth + 1) for part in children(node))
            if left is not None and right is not None and min(left, right) >= 0:
                return int(compare(left, right))
        return None
