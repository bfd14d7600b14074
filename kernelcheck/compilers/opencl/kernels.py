"""The usage of each kernel in a program that parsed."""

import re

from clang.cindex import TypeKind

from kernelcheck.compilers.opencl import front_end
from kernelcheck.compilers.opencl.accesses import AccessFinder
from kernelcheck.compilers.opencl.front_end import Node, Unit, identity
from kernelcheck.compilers.opencl.local_buffers import (
    attribute_alignments,
    constant_element,
    local_buffers,
    local_variables,
    observed_variables,
    top_level_variables,
)
from kernelcheck.vocabulary.launches import Extent
from kernelcheck.vocabulary.usage import Usage

_ATTRIBUTE = "reqd_work_group_size"
# Matched against Clang's own printing of the declaration, where the arguments are evaluated.
_REQUIRED_SIZE = re.compile(rf"{_ATTRIBUTE}\((\d+), (\d+), (\d+)\)")


def measure_kernels(unit: Unit) -> tuple[Usage, ...]:
    kernels = [function for function in unit.functions if front_end.is_kernel(function)]
    usages = [_declared_usage(kernel, unit) for kernel in kernels]
    tables = _constant_tables(unit) if "constant" in unit.all_text else []
    # Following every access is the slow part, and most kernels have nothing to follow.
    if not tables and not any(any(local_variables(kernel)) for kernel in kernels):
        return tuple(usages)
    alignments = attribute_alignments(unit)
    for index, kernel in enumerate(kernels):
        finder = AccessFinder(kernel)
        static_bytes, buffers = local_buffers(finder, alignments)
        usage = usages[index]._replace(static_shared_bytes=static_bytes, buffers=buffers)
        usages[index] = _with_constants(usage, finder, tables)
    return tuple(usages)


def _declared_usage(kernel: Node, unit: Unit) -> Usage:
    return Usage(
        kernel.spelling,
        static_shared_bytes=0,
        private_array_bytes=_private_array_bytes(kernel),
        takes_dynamic_shared=_takes_local_pointer(kernel),
        parameter_bytes=_parameter_bytes(kernel),
        required_block=_required_block(kernel, unit),
    )


def _required_block(kernel: Node, unit: Unit) -> Extent | None:
    if _ATTRIBUTE not in unit.all_text:
        return None
    # Clang does not print an attribute that a definition has from its prototype.
    match = _REQUIRED_SIZE.search(
        " ".join(map(front_end.printed_header, (kernel, kernel.canonical)))
    )
    return (int(match[1]), int(match[2]), int(match[3])) if match else None


def _parameter_bytes(kernel: Node) -> int:
    """The sum of their sizes, as `clSetKernelArg` counts them, with 64-bit pointers."""
    return sum(type_.get_size() for type_ in kernel.type.get_canonical().argument_types())


def _takes_local_pointer(kernel: Node) -> bool:
    types = kernel.type.get_canonical().argument_types()
    return any(
        each.kind == TypeKind.POINTER and front_end.is_local(each.get_pointee()) for each in types
    )


def _private_array_bytes(kernel: Node) -> int:
    arrays = (
        variable
        for _, variable in top_level_variables(kernel)
        if front_end.type_kind(variable) == TypeKind.CONSTANTARRAY.value
    )
    return sum(front_end.size_bytes(array) for array in arrays if front_end.is_private(array.type))


def _constant_tables(unit: Unit) -> list[Node]:
    inner = (
        variable for function in unit.functions for _, variable in top_level_variables(function)
    )
    return [
        variable
        for variable in (*unit.variables, *inner)
        if front_end.is_constant(variable.type) and "sampler_t" not in variable.type.spelling
    ]


def _with_constants(usage: Usage, finder: AccessFinder, tables: list[Node]) -> Usage:
    observed = observed_variables(finder.flows)
    read = [table for table in tables if identity(table) in observed]
    # With constant indices alone, the values are folded into the code and the table goes.
    kept = [t for t in read if None in map(constant_element, finder.accesses[identity(t)])]
    return usage._replace(
        constant_bytes=sum(table.type.get_size() for table in kept),
        largest_constant_bytes=max((table.type.get_size() for table in kept), default=0),
    )
