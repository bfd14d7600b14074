"""A kernel's `__local` variables, and how much of each a compiler is bound to keep."""

from collections.abc import Iterator, Mapping

from clang.cindex import CursorKind

from kernelcheck.compilers.opencl import front_end
from kernelcheck.compilers.opencl.accesses import OUTSIDE, Access, AccessFinder
from kernelcheck.compilers.opencl.front_end import Node, Unit, children, identity
from kernelcheck.vocabulary.usage import SharedBuffer, padded_bytes

_ALIGNMENT_PROBE = "__kernelcheck_alignment_of_"


def local_buffers(
    finder: AccessFinder, alignments: Mapping[tuple[str, str], int]
) -> tuple[int, tuple[SharedBuffer, ...]]:
    """The total as ptxas would count it, and every buffer that is declared."""
    observed = observed_variables(finder.flows)
    # A kernel can call another kernel, and so take on its variables.
    variables = [(f, v) for f in finder.functions.values() for _, v in local_variables(f)]
    # A read of memory that nothing wrote is undefined, and PoCL then drops all that it is added to.
    is_undefined = any(
        identity(variable) in observed
        and not any(access.is_write for access in finder.accesses[identity(variable)])
        for _, variable in variables
    )
    buffers, allocated = [], []
    for function, variable in variables:
        accesses = finder.accesses[identity(variable)]
        is_volatile = bool(accesses) and "volatile" in variable.type.get_canonical().spelling
        is_allocated = is_volatile or identity(variable) in observed
        is_certain = is_allocated and not is_undefined
        size_bytes = variable.type.get_size()
        buffer = SharedBuffer(
            name=variable.spelling,
            size_bytes=size_bytes,
            alignment_bytes=alignments.get(
                (function.spelling, variable.spelling), variable.type.get_align()
            ),
            kept_bytes=_kept_bytes(size_bytes, accesses, is_volatile) if is_certain else 0,
            type_name=variable.type.spelling.removeprefix("__local ").replace(" __local", ""),
        )
        buffers.append(buffer)
        allocated += [buffer] if is_allocated else []
    return padded_bytes(allocated), tuple(buffers)


def top_level_variables(function: Node) -> Iterator[tuple[Node, Node]]:
    """Each with its statement. `__local` and `__constant` ones are allowed nowhere deeper."""
    for statement in children(children(function)[-1]):
        if statement.kind == CursorKind.DECL_STMT:
            variables = (node for node in children(statement) if node.kind == CursorKind.VAR_DECL)
            yield from ((statement, variable) for variable in variables)


def local_variables(function: Node) -> Iterator[tuple[Node, Node]]:
    """Each with its statement."""
    return (pair for pair in top_level_variables(function) if front_end.is_local(pair[1].type))


def observed_variables(flows: Mapping[int, set[int]]) -> set[int]:
    """Those whose contents can reach the outside. Compilers drop the others."""
    sources: dict[int, set[int]] = {}
    for variable, feeds in flows.items():
        for fed in feeds:
            sources.setdefault(fed, set()).add(variable)
    observed, pending = {OUTSIDE}, [OUTSIDE]
    while pending:
        fresh = sources.get(pending.pop(), set()) - observed
        observed |= fresh
        pending += fresh
    return observed


def _kept_bytes(size_bytes: int, accesses: list[Access], is_volatile: bool) -> int:
    """Each case below is one in which PoCL or ptxas was seen to allocate less than is declared."""
    writes = [access for access in accesses if access.is_write]
    if not is_volatile and _only_passes_a_value_on(accesses):
        return 0
    elements = [constant_element(access) for access in accesses]
    if None in elements:
        return size_bytes
    # With constant indices alone, the elements that are read become scalars and the rest go.
    if all(write.scope == 0 for write in writes):
        return 0
    read = {e: a.size_bytes for e, a in zip(elements, accesses, strict=True) if not a.is_write}
    return min(sum(read.values()), size_bytes)


def _only_passes_a_value_on(accesses: list[Access]) -> bool:
    """One element, written and read back with no barrier between: a register will do."""
    if len({(access.scope, access.barriers_before) for access in accesses}) > 1:
        return False
    shapes = {access.indices and tuple(map(_shape, access.indices)) for access in accesses}
    return len(shapes) == 1 and None not in shapes


def constant_element(access: Access) -> tuple[int | None, ...] | None:
    if access.indices is None:
        return None
    values = tuple(map(front_end.integer_value, access.indices))
    return None if None in values else values


def _shape(expression: Node) -> tuple[object, ...]:
    """Equal for two expressions that are spelt alike once macros are expanded."""
    parts, pending = [], [expression]
    while pending:
        node = pending.pop()
        is_binary = node.kind == CursorKind.BINARY_OPERATOR
        name = front_end.binary_operator(node) if is_binary else node.spelling
        parts.append((node.kind, name, front_end.integer_value(node)))
        pending += children(node)
    return tuple(parts)


def attribute_alignments(unit: Unit) -> dict[tuple[str, str], int]:
    """Alignments set by an attribute on the variable, by function and variable name.

    libclang gives only a type's alignment, so the compiler is asked in its own language: the
    source is parsed again with an `__alignof__` after each such declaration.
    """
    probes = sorted(
        (front_end.path_of(statement.extent.end), statement.extent.end.offset, variable.spelling)
        for function in unit.functions
        for statement, variable in local_variables(function)
        if any(child.kind == CursorKind.ALIGNED_ATTR for child in children(variable))
    )
    if not probes:
        return {}
    files = {**unit.headers, unit.dialect.source_path: unit.source.encode()}
    for path, offset, name in reversed(probes):
        probe = f" enum {{ {_ALIGNMENT_PROBE}{name} = __alignof__({name}) }};"
        files[path] = files[path][:offset] + probe.encode() + files[path][offset:]
    source = files.pop(unit.dialect.source_path)
    return {
        (function.spelling, node.spelling.removeprefix(_ALIGNMENT_PROBE)): node.enum_value
        for function in front_end.parse(source.decode(), unit.dialect, files).functions
        for statement in children(children(function)[-1])
        if statement.kind == CursorKind.DECL_STMT
        for node in statement.walk_preorder()
        if node.kind == CursorKind.ENUM_CONSTANT_DECL and node.spelling.startswith(_ALIGNMENT_PROBE)
    }
