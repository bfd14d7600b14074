"""The usage of each kernel in a program that parsed."""

from kernelcheck.compilers.opencl import declarations, front_end
from kernelcheck.compilers.opencl.accesses import AccessFinder
from kernelcheck.compilers.opencl.front_end import Node, Unit, identity
from kernelcheck.compilers.opencl.local_buffers import (
    attribute_alignments,
    constant_element,
    local_buffers,
    local_variables,
    observed_variables,
)
from kernelcheck.vocabulary.usage import Usage


def measure_kernels(unit: Unit) -> tuple[Usage, ...]:
    kernels = [function for function in unit.functions if front_end.is_kernel(function)]
    usages = [_declared_usage(kernel, unit) for kernel in kernels]
    tables = declarations.constant_tables(unit) if "constant" in unit.all_text else []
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
        private_array_bytes=declarations.private_array_bytes(kernel),
        takes_dynamic_shared=declarations.takes_local_pointer(kernel),
        parameter_bytes=declarations.parameter_bytes(kernel),
        required_block=declarations.required_block(kernel, unit),
    )


def _with_constants(usage: Usage, finder: AccessFinder, tables: list[Node]) -> Usage:
    observed = observed_variables(finder.flows)
    read = [table for table in tables if identity(table) in observed]
    # With constant indices alone, the values are folded into the code and the table goes.
    kept = [t for t in read if None in map(constant_element, finder.accesses[identity(t)])]
    return usage._replace(
        constant_bytes=sum(table.type.get_size() for table in kept),
        largest_constant_bytes=max((table.type.get_size() for table in kept), default=0),
    )
