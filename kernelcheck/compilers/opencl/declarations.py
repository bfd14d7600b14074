"""What a kernel's declaration, and the program's constant tables, ask of a device."""

import re
from collections.abc import Iterator

from clang.cindex import CursorKind, TypeKind

from kernelcheck.compilers.opencl import front_end
from kernelcheck.compilers.opencl.front_end import Node, Unit, children
from kernelcheck.vocabulary.launches import Extent

_ATTRIBUTE = "reqd_work_group_size"
# Matched against Clang's own printing of the declaration, where the arguments are evaluated.
_REQUIRED_SIZE = re.compile(rf"{_ATTRIBUTE}\((\d+), (\d+), (\d+)\)")


def required_block(kernel: Node, unit: Unit) -> Extent | None:
    if _ATTRIBUTE not in unit.all_text:
        return None
    # Clang does not print an attribute that a definition has from its prototype.
    match = _REQUIRED_SIZE.search(
        " ".join(map(front_end.printed_header, (kernel, kernel.canonical)))
    )
    return (int(match[1]), int(match[2]), int(match[3])) if match else None


def parameter_bytes(kernel: Node) -> int:
    """The sum of their sizes, as `clSetKernelArg` counts them, with 64-bit pointers."""
    return sum(type_.get_size() for type_ in kernel.type.get_canonical().argument_types())


def takes_local_pointer(kernel: Node) -> bool:
    types = kernel.type.get_canonical().argument_types()
    return any(
        each.kind == TypeKind.POINTER and front_end.is_local(each.get_pointee()) for each in types
    )


def private_array_bytes(kernel: Node) -> int:
    arrays = (
        variable
        for _, variable in top_level_variables(kernel)
        if front_end.type_kind(variable) == TypeKind.CONSTANTARRAY.value
    )
    return sum(front_end.size_bytes(array) for array in arrays if front_end.is_private(array.type))


def top_level_variables(function: Node) -> Iterator[tuple[Node, Node]]:
    """Each with its statement. `__local` and `__constant` ones are allowed nowhere deeper."""
    for statement in children(children(function)[-1]):
        if statement.kind == CursorKind.DECL_STMT:
            variables = (node for node in children(statement) if node.kind == CursorKind.VAR_DECL)
            yield from ((statement, variable) for variable in variables)


def constant_tables(unit: Unit) -> list[Node]:
    inner = (
        variable for function in unit.functions for _, variable in top_level_variables(function)
    )
    return [
        variable
        for variable in (*unit.variables, *inner)
        if front_end.is_constant(variable.type) and "sampler_t" not in variable.type.spelling
    ]
