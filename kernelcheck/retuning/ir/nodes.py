"""Small tools for TVM's IR, whose classes have no type stubs."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import tvm
import tvm_ffi
from tvm import tirx

Node = Any

_ARITHMETIC = {
    tirx.Add: np.add,
    tirx.Sub: np.subtract,
    tirx.Mul: np.multiply,
    tirx.FloorDiv: np.floor_divide,
    tirx.FloorMod: np.mod,
    tirx.Min: np.minimum,
    tirx.Max: np.maximum,
}


class IrregularError(Exception):
    """A size is symbolic, or an index is not of a form that can be followed."""


def find_all(root: Node, kind: type) -> list[Node]:
    found: list[Node] = []
    tvm_ffi.structural_walk(root, (kind, found.append))
    return found


def variables(root: Node) -> list[Node]:
    """Each once. In TVM 0.27 a buffer is a variable too."""
    return list(dict.fromkeys(find_all(root, tvm.ir.Var)))


def substitute(root: Node, replacements: Mapping[Node, Node]) -> Node:
    return tvm_ffi.structural_map(root, (tvm.ir.Var, lambda var: replacements.get(var, var)))


def contains(nodes: Iterable[Node], wanted: Node) -> bool:
    """`in` would use `==`, which on expressions builds a comparison instead of making one."""
    return any(wanted.same_as(node) for node in nodes)


def is_buffer(variable: Node) -> bool:
    return isinstance(variable.ty, tirx.BufferType)


def in_global_memory(buffer: Node, name: str) -> Node:
    return tirx.decl_buffer(buffer.shape, buffer.dtype, name, layout=None)


def constant(expression: Node) -> int | None:
    return int(expression.value) if isinstance(expression, tirx.IntImm) else None


def fixed_size(expression: Node) -> int:
    size = constant(expression)
    if size is None:
        raise IrregularError(f"the size {expression} is symbolic")
    return size


def evaluate(index: Node, values: Mapping[Node, Any]) -> Any:
    """An index expression over arrays of values. A variable that is not given is 0."""
    if isinstance(index, tirx.IntImm):
        return int(index.value)
    if isinstance(index, tvm.ir.Var):
        return values.get(index, 0)
    if isinstance(index, tirx.Cast):
        return evaluate(index.value, values)
    if type(index) not in _ARITHMETIC:
        raise IrregularError(f"the index {index} is not plain arithmetic")
    return _ARITHMETIC[type(index)](evaluate(index.a, values), evaluate(index.b, values))
