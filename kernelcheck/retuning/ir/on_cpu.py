"""Make a function ready to run, and run it on the CPU through LLVM."""

from collections.abc import Sequence
from math import prod
from typing import Any

import tvm
import tvm_ffi
from numpy.typing import NDArray
from tvm import s_tir, tirx

from kernelcheck.retuning.ir.nodes import (
    Node,
    constant,
    contains,
    find_all,
    fixed_size,
    in_global_memory,
    is_buffer,
    substitute,
    variables,
)
from kernelcheck.retuning.ir.stages import written_buffers
from kernelcheck.retuning.worker_messages import Sample, Tensor
from kernelcheck.vocabulary.errors import RepairError

# Primes, which no tile divides and no two sizes share.
_SAMPLE_SIZES = (37, 29, 23, 19, 17, 13, 11, 7)
_SAMPLE_SCALAR = 0.5


def sample_of(ir: str) -> Sample:
    function = tvm.ir.load_json(ir)
    buffers = list(filter(is_buffer, function.params))
    in_shapes = (v for buffer in buffers for size in buffer.shape for v in variables(size))
    scalars = list(dict.fromkeys([*in_shapes, *(p for p in function.params if not is_buffer(p))]))
    if scalars:
        function = _specialised(function, buffers, scalars)
    written = written_buffers(function)
    tensors = (
        Tensor(tuple(map(fixed_size, each.shape)), str(each.dtype), contains(written, each))
        for each in function.params
    )
    blocks = find_all(function, s_tir.SBlock)
    steps = sum(prod(constant(a.dom.extent) or 1 for a in block.iter_vars) for block in blocks)
    return Sample(tvm.ir.save_json(function), tuple(tensors), bool(scalars), steps)


def _specialised(function: Node, buffers: list[Node], scalars: list[Node]) -> Node:
    values = {}
    for number, scalar in enumerate(scalars):
        if not isinstance(scalar.ty, tvm.ir.PrimType):
            raise RepairError(f"it takes {scalar.name}, which is neither a tensor nor a number")
        dtype = str(scalar.ty.dtype)
        size = _SAMPLE_SIZES[number % len(_SAMPLE_SIZES)]
        values[scalar] = tirx.const(size if "int" in dtype else _SAMPLE_SCALAR, dtype)
    analyzer = tvm.sym.Analyzer()
    for buffer in filter(is_buffer, variables(function)):
        shape = [analyzer.simplify(substitute(size, values)) for size in buffer.shape]
        values[buffer] = tirx.decl_buffer(
            shape, buffer.dtype, buffer.name, scope=buffer.scope(), layout=None
        )
    parameters = [values[buffer] for buffer in buffers]
    return tirx.PrimFunc(parameters, substitute(function.body, values), attrs=function.attrs)


def run(ir: str, arrays: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
    """What `arrays` hold afterwards."""
    function = _serial(tvm.ir.load_json(ir)).without_attr("target")
    tensors = [tvm.runtime.tensor(array) for array in arrays]
    tirx.build(function.with_attr("global_symbol", "main"), "llvm")["main"](*tensors)
    return [tensor.numpy() for tensor in tensors]


def _serial(function: Node) -> Node:
    """Threads take turns. Each then does the whole of a shared fetch, so no barrier is needed."""

    def plain_loop(loop: Node) -> Node:
        return tirx.For(loop.loop_var, loop.min, loop.extent, tirx.ForKind.SERIAL, loop.body)

    def plain_block(block: Node) -> Node:
        return s_tir.SBlock(
            block.iter_vars, block.reads, block.writes, block.name_hint, block.body, block.init,
            block.alloc_buffers, block.match_buffers,
        )  # fmt: skip

    buffers = filter(is_buffer, variables(function))
    moved = {
        each: in_global_memory(each, each.name) for each in buffers if each.scope() != "global"
    }
    steps = [(tirx.For, plain_loop), (s_tir.SBlock, plain_block)]
    return tvm_ffi.structural_map(substitute(function, moved), steps)
