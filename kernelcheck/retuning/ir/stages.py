"""The innermost blocks of a function, which still say what it computes however it is scheduled."""

from collections.abc import Iterator
from dataclasses import dataclass

import tvm
from tvm import s_tir, tirx

from kernelcheck.retuning.ir.nodes import Node, find_all
from kernelcheck.vocabulary.errors import RepairError


@dataclass(frozen=True, eq=False)
class Stage:
    realize: Node
    loops: tuple[Node, ...]
    """Outermost first."""

    @property
    def block(self) -> Node:
        return self.realize.block

    @property
    def output(self) -> Node:
        return self.block.body.buffer

    @property
    def is_reduction(self) -> bool:
        return bool(reduction_axes(self.block))

    @property
    def fills_shared_memory(self) -> bool:
        return bool(self.output.scope().startswith("shared"))


def spatial_axes(block: Node) -> list[Node]:
    return [axis for axis in block.iter_vars if axis.iter_type != tirx.IterVar.CommReduce]


def reduction_axes(block: Node) -> list[Node]:
    return [axis for axis in block.iter_vars if axis.iter_type == tirx.IterVar.CommReduce]


def operand_loads(block: Node) -> list[Node]:
    """What a block reads, other than its own running total."""
    loads = find_all(block.body.value, tvm.ir.TensorLoad)
    return [load for load in loads if not load.source.same_as(block.body.buffer)]


def find_stages(function: Node) -> list[Stage]:
    """In program order."""
    return list(_stages(function.body, ()))


def only_reduction(stages: list[Stage]) -> Stage:
    reductions = [stage for stage in stages if stage.is_reduction]
    if len(reductions) != 1:
        raise RepairError(
            f"it has {len(reductions)} reductions, and only a direct convolution or a like sum "
            "of products, which has one, is retiled"
        )
    return reductions[0]


def _stages(statement: Node, loops: tuple[Node, ...]) -> Iterator[Stage]:
    if isinstance(statement, tirx.SeqStmt):
        for part in statement.seq:
            yield from _stages(part, loops)
    elif isinstance(statement, tirx.For):
        yield from _stages(statement.body, (*loops, statement))
    elif not isinstance(statement, s_tir.SBlockRealize) or statement.block.match_buffers:
        raise RepairError(
            f"it holds a {type(statement).__name__} that is no plain block or loop, as lowered "
            "or tensorised IR does; give the IR as the schedule left it"
        )
    elif isinstance(statement.block.body, tirx.BufferStore):
        yield Stage(statement, loops)
    elif statement.block.iter_vars:
        raise RepairError(f"its block {statement.block.name_hint} does more than store one value")
    else:
        yield from _stages(statement.block.body, loops)
