"""Restate a stage's `T.where` in the variables of its block, so that it outlives its loops.

Most conditions only trim a split that does not divide its axis. Those cannot be restated, or hold
everywhere once they are, and fresh loops need neither kind. The rest say which elements exist.
"""

from collections.abc import Iterator

import numpy as np
import tvm
from tvm import tirx

from kernelcheck.retuning.ir.nodes import (
    IrregularError,
    Node,
    constant,
    contains,
    evaluate,
    variables,
)
from kernelcheck.retuning.ir.stages import Stage

_COMPARISONS = (tirx.LT, tirx.LE, tirx.GT, tirx.GE, tirx.EQ, tirx.NE)
_POINTS = 512
_SYMBOLIC_RANGE = (1, 64)


def conditions_of(stage: Stage) -> list[Node]:
    analyzer = tvm.sym.Analyzer()
    for axis in stage.block.iter_vars:
        analyzer.bind(axis.var, axis.dom)
    conditions = []
    for condition in _conjuncts(stage.realize.predicate):
        try:
            restated = _restated(condition, stage)
        except IrregularError:
            continue  # Were it needed after all, the proof against the original would show it.
        if not analyzer.can_prove(restated):
            conditions.append(analyzer.simplify(restated))
    return conditions


def _conjuncts(condition: Node) -> Iterator[Node]:
    if isinstance(condition, tirx.And):
        yield from _conjuncts(condition.a)
        yield from _conjuncts(condition.b)
    else:
        yield condition


def _restated(expression: Node, stage: Stage) -> Node:
    used = variables(expression)
    if not any(contains(used, loop.loop_var) for loop in stage.loops):
        return expression
    if isinstance(expression, (*_COMPARISONS, tirx.And, tirx.Or)):
        return type(expression)(_restated(expression.a, stage), _restated(expression.b, stage))
    return _as_sum_of_axes(expression, stage)


def _as_sum_of_axes(index: Node, stage: Stage) -> Node:
    """Fitted to values, since scheduling regroups a sum until its form no longer shows it."""
    bindings = list(stage.realize.iter_values)
    points = _random_points([index, *bindings], stage)
    wanted, *columns = (evaluate(each, points) + np.zeros(_POINTS) for each in (index, *bindings))
    moving = [number for number, column in enumerate(columns) if np.ptp(column)]
    matrix = np.column_stack([np.ones(_POINTS), *(columns[number] for number in moving)])
    solution = np.rint(np.linalg.lstsq(matrix, wanted, rcond=None)[0])
    if not np.array_equal(matrix @ solution, wanted):
        raise IrregularError(f"{index} is no sum of the block's axes")
    offset, *factors = map(int, solution)
    total = tirx.IntImm(index.ty.dtype, offset)
    for number, factor in zip(moving, factors, strict=True):
        total += stage.block.iter_vars[number].var.astype(index.ty.dtype) * factor
    return total


def _random_points(expressions: list[Node], stage: Stage) -> dict[Node, Node]:
    generator = np.random.default_rng(0)
    extents = {loop.loop_var: constant(loop.extent) for loop in stage.loops}
    return {
        variable: generator.integers(
            *(0, n) if (n := extents.get(variable)) else _SYMBOLIC_RANGE, _POINTS
        )
        for expression in expressions
        for variable in variables(expression)
    }
