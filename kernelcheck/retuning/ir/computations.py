"""A workload that was recovered from a built kernel, as a plain function."""

import operator
from collections.abc import Callable, Sequence

from tvm import te, tirx

from kernelcheck.retuning.ir.nodes import Node
from kernelcheck.tilings.epilogues import Leaf, Parameter, Total, evaluate
from kernelcheck.tilings.products import Computation, Product

_OPERATORS: dict[str, Callable[..., Node]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": tirx.div, "negate": operator.neg,
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "?": tirx.Select,
    "max": te.max, "min": te.min, "fabs": te.abs, "exp": te.exp, "log": te.log, "pow": te.power,
    "sqrt": te.sqrt, "rsqrt": te.rsqrt, "tanh": te.tanh, "erf": te.erf,
}  # fmt: skip


def plain_function(computation: Computation) -> Node:
    """Its parameters are in the order of the kernel's."""
    outline, workload = computation.outline, computation.product.workload
    shapes = dict(computation.extras)
    for position, operand in zip(computation.operands, workload.operands, strict=True):
        shapes[position] = tuple(each.extent for each in operand.dimensions)
    tensors = {n: te.placeholder(shape, outline.dtype, f"p{n}") for n, shape in shapes.items()}
    data, weight = (tensors[position] for position in computation.operands)
    total = _summed(data, weight, computation.product, outline.total_dtype)
    is_bare = isinstance(outline.tail, Total) and outline.dtype == outline.total_dtype
    tensors[outline.output] = total if is_bare else _followed_by_tail(total, tensors, computation)
    function = te.create_prim_func([tensors[n] for n in range(outline.parameter_count)])
    return function.with_attr("global_symbol", "patch")


def _summed(data: Node, weight: Node, product: Product, dtype: str) -> Node:
    workload = product.workload
    padded = _padded(data, product)
    sums = [te.reduce_axis((0, axis.extent), axis.name) for axis in workload.reduction]

    def element(*outputs: Node) -> Node:
        left, right = (
            tensor(*(each.position([*outputs, *sums]) for each in operand.dimensions)).astype(dtype)
            for tensor, operand in zip((padded, weight), workload.operands, strict=True)
        )
        return te.sum(left * right, sums)

    names, shape = zip(*workload.spatial, strict=True)
    return te.compute(shape, element, "total", varargs_names=list(names))


def _padded(data: Node, product: Product) -> Node:
    dimensions = product.workload.operands[0].dimensions
    shape = [each.span(product.workload.extents) for each in dimensions]

    def element(*indices: Node) -> Node:
        sources = [index - before for index, before in zip(indices, product.before, strict=True)]
        conditions = []
        for source, before, size, own in zip(
            sources, product.before, shape, dimensions, strict=True
        ):
            conditions += [source >= 0] * (before > 0)
            conditions += [source < own.extent] * (size - before > own.extent)
        if not conditions:
            return data(*sources)
        return tirx.if_then_else(tirx.all(*conditions), data(*sources), tirx.const(0, data.dtype))

    return te.compute(shape, element, "padded")


def _followed_by_tail(total: Node, tensors: dict[int, Node], computation: Computation) -> Node:
    outline = computation.outline

    def element(*indices: Node) -> Node:
        def leaf(term: Leaf) -> Node:
            if isinstance(term, Total):
                return total(*indices)
            if not isinstance(term, Parameter):
                return tirx.const(term, outline.total_dtype)
            tensor, shape = tensors[term.position], computation.extras[term.position]
            return tensor(*_reshaped(indices, shape, tensor.shape)).astype(outline.total_dtype)

        return evaluate(outline.tail, leaf, _OPERATORS).astype(outline.dtype)

    return te.compute(total.shape, element, "output")


def _reshaped(
    indices: Sequence[Node], broadcast: Sequence[int], shape: Sequence[Node]
) -> list[Node]:
    """The two shapes differ only in their ones."""
    moving = (index for index, size in zip(indices, broadcast, strict=True) if size != 1)
    return [0 if int(size) == 1 else next(moving) for size in shape]
