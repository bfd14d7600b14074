"""Every read and write that a kernel can make, and what each value read goes on to feed."""

from collections import defaultdict
from dataclasses import dataclass, field, replace

from clang.cindex import CursorKind, TypeKind

from kernelcheck.compilers.opencl import front_end
from kernelcheck.compilers.opencl.front_end import Node, children, identity

OUTSIDE = 0
"""Stands for all that a compiler must preserve: global memory, control flow, unknown calls."""

_OBSERVED = frozenset({OUTSIDE})
_ADDRESS_TYPES = (TypeKind.POINTER, TypeKind.CONSTANTARRAY, TypeKind.INCOMPLETEARRAY)
_VARIABLES = (CursorKind.VAR_DECL, CursorKind.PARM_DECL)
_WRAPPERS = (CursorKind.PAREN_EXPR, CursorKind.UNEXPOSED_EXPR, CursorKind.MEMBER_REF_EXPR)


@dataclass(frozen=True)
class Access:
    is_write: bool
    feeds: frozenset[int]
    """The variables that a value read flows into."""
    indices: tuple[Node, ...] | None
    """None when the element is reached through a pointer."""
    size_bytes: int
    scope: int
    """Numbers the innermost branch or loop. 0 is the kernel's top level."""
    barriers_before: int


@dataclass(frozen=True)
class _Context:
    feeds: frozenset[int] = _OBSERVED
    scope: int = 0


@dataclass
class _Place:
    """What an lvalue or a pointer designates."""

    variables: set[int] = field(default_factory=set)
    operands: list[Node] = field(default_factory=list)
    """Indices and offsets, which are themselves read."""
    is_direct: bool = True


_Work = list[tuple[Node, _Context]]


class AccessFinder:
    """Walks a kernel and its callees in program order, leaving out code that cannot run."""

    def __init__(self, kernel: Node) -> None:
        self.accesses: dict[int, list[Access]] = defaultdict(list)
        self.functions: dict[int, Node] = {identity(kernel): kernel}
        self._pointees: dict[int, set[int]] = {}
        self._calls_followed: set[tuple[int, tuple[frozenset[int], ...]]] = set()
        self._scopes = 0
        self._barriers = 0
        # A stack and not recursion: generated expressions nest deeper than Python allows.
        pending: _Work = [(children(kernel)[-1], _Context())]
        while pending:
            node, context = pending.pop()
            pending += reversed(_VISITORS.get(node.kind, AccessFinder._other)(self, node, context))

    def _other(self, node: Node, context: _Context) -> _Work:
        return [(child, context) for child in children(node)]

    def _nothing(self, _node: Node, _context: _Context) -> _Work:
        return []

    def _block(self, node: Node, context: _Context) -> _Work:
        work = []
        for statement in children(node):
            if statement.kind == CursorKind.LABEL_STMT:
                return self._other(node, context)
            work.append((statement, context))
        returns = [i for i, (n, _) in enumerate(work) if n.kind == CursorKind.RETURN_STMT]
        is_switch = any(n.kind in (CursorKind.CASE_STMT, CursorKind.DEFAULT_STMT) for n, _ in work)
        return work[: returns[0] + 1] if returns and not is_switch else work

    def _choice(self, node: Node, context: _Context) -> _Work:
        condition, *branches = children(node)
        value = front_end.integer_value(condition)
        if value is not None:
            return [(branch, context) for branch in (branches[:1] if value else branches[1:])]
        return [(condition, context), *((branch, self._inside(context)) for branch in branches)]

    def _loop(self, node: Node, context: _Context) -> _Work:
        parts = children(node)
        # libclang omits a `for` loop's empty clauses, so only a full one shows its condition.
        position = {(CursorKind.WHILE_STMT, 2): 0, (CursorKind.FOR_STMT, 4): 1}
        condition = position.get((node.kind, len(parts)))
        if condition is not None and front_end.integer_value(parts[condition]) == 0:
            return []
        inside = self._inside(context)
        return [(part, inside) for part in parts]

    def _inside(self, context: _Context) -> _Context:
        self._scopes += 1
        return replace(context, scope=self._scopes)

    def _declaration(self, node: Node, context: _Context) -> _Work:
        expressions = [child for child in children(node) if child.kind.is_expression()]
        if expressions and _is_pointer(node):
            return self._point(identity(node), expressions[-1], context)
        into = replace(context, feeds=frozenset({identity(node)}))
        return [(expression, into) for expression in expressions]

    def _binary(self, node: Node, context: _Context) -> _Work:
        if front_end.binary_operator(node) != "=":
            return self._other(node, context)
        target, value = children(node)
        if target.kind == CursorKind.DECL_REF_EXPR and _is_pointer(target):
            return self._point(identity(target.referenced), value, context)
        return self._store(target, [value], context)

    def _update(self, node: Node, context: _Context) -> _Work:
        """`+=` and its kind. The old value feeds only the new one."""
        target, *values = children(node)
        if _is_pointer(target):
            return [(value, context) for value in values]
        return self._store(target, values, context)

    def _unary(self, node: Node, context: _Context) -> _Work:
        operator = front_end.unary_operator(node)
        if operator in ("*", "&"):
            return self._load(node, context)
        if operator in ("++", "--") and not _is_pointer(node):
            # Its value may be used too, as in `tile[count++]`.
            return self._update(node, context) + self._other(node, context)
        return self._other(node, context)

    def _load(self, node: Node, context: _Context) -> _Work:
        place = self._locate(node)
        if _is_address(node):
            # An address that goes where it cannot be followed may be used in any way.
            place.is_direct = False
            context = replace(context, feeds=_OBSERVED)
            self._record(node, place, context, is_write=True)
        self._record(node, place, context, is_write=False)
        return [(operand, context) for operand in place.operands]

    def _store(self, target: Node, values: list[Node], context: _Context) -> _Work:
        place = self._locate(target)
        place.is_direct &= not _is_address(target)
        self._record(target, place, context, is_write=True)
        # An assignment inside a larger expression passes its value on as well.
        feeds = frozenset(place.variables) | (context.feeds - _OBSERVED)
        return [(node, replace(context, feeds=feeds)) for node in (*place.operands, *values)]

    def _point(self, pointer: int, address: Node, context: _Context) -> _Work:
        place = self._locate(address)
        self._pointees.setdefault(pointer, set()).update(place.variables)
        return [(operand, replace(context, feeds=_OBSERVED)) for operand in place.operands]

    def _call(self, node: Node, context: _Context) -> _Work:
        name, arguments = node.spelling, children(node)[1:]
        if definition := node.get_definition():
            return self._follow_call(definition, arguments, context)
        if name.startswith("vstore") and arguments:
            return self._store(arguments[-1], arguments[:-1], context)
        if name.startswith("vload") and arguments:
            place = replace(self._locate(arguments[-1]), is_direct=False)
            self._record(node, place, context, is_write=False)
            return [(operand, context) for operand in (*place.operands, *arguments[:-1])]
        self._barriers += name.endswith(("barrier", "mem_fence"))
        if any(map(_is_address, arguments)):
            context = replace(context, feeds=_OBSERVED)
        return [(argument, context) for argument in arguments]

    def _follow_call(self, function: Node, arguments: list[Node], context: _Context) -> _Work:
        work: _Work = []
        parameters = [identity(parameter) for parameter in function.get_arguments()]
        for parameter, argument in zip(parameters, arguments, strict=False):
            if _is_address(argument):
                work += self._point(parameter, argument, context)
            else:
                work.append((argument, replace(context, feeds=frozenset({parameter}))))
        pointees = tuple(frozenset(self._pointees.get(name, ())) for name in parameters)
        if (identity(function), pointees) not in self._calls_followed:
            self._calls_followed.add((identity(function), pointees))
            self.functions[identity(function)] = function
            work.append((children(function)[-1], self._inside(_Context())))
        return work

    def _record(self, node: Node, place: _Place, context: _Context, is_write: bool) -> None:
        indices = tuple(place.operands) if place.is_direct else None
        for variable in place.variables:
            self.accesses[variable].append(
                Access(
                    is_write,
                    context.feeds,
                    indices,
                    node.type.get_size(),
                    context.scope,
                    self._barriers,
                )
            )

    def _locate(self, expression: Node) -> _Place:
        place = _Place()
        pending = [expression]
        while pending:
            node = pending.pop()
            if node.kind == CursorKind.DECL_REF_EXPR:
                self._name(node.referenced, place)
                continue
            parts = [part for part in children(node) if part.kind.is_expression()]
            if len(parts) == 1 and (node.kind in _WRAPPERS or _takes_address(node)):
                pending += parts
                continue
            addresses = [part for part in parts if _is_address(part)]
            if not addresses or node.kind == CursorKind.CALL_EXPR:
                place.variables.add(OUTSIDE)
                place.operands += [node] if node.kind == CursorKind.CALL_EXPR else parts
                continue
            place.is_direct &= node.kind == CursorKind.ARRAY_SUBSCRIPT_EXPR
            place.operands += [part for part in parts if not _is_address(part)]
            pending += addresses
        return place

    def _name(self, declaration: Node, place: _Place) -> None:
        if declaration.kind not in _VARIABLES:
            return
        if _is_pointer(declaration):
            place.is_direct = False
            place.variables |= self._pointees.get(identity(declaration), _OBSERVED)
        if not _is_pointer(declaration) or front_end.is_local(declaration.type):
            place.variables.add(identity(declaration))


def _is_pointer(node: Node) -> bool:
    kind = node.type.get_canonical().kind
    return bool(
        kind == TypeKind.POINTER or (node.kind == CursorKind.PARM_DECL and kind in _ADDRESS_TYPES)
    )


def _is_address(node: Node) -> bool:
    return node.type.get_canonical().kind in _ADDRESS_TYPES


def _takes_address(node: Node) -> bool:
    return bool(node.kind == CursorKind.UNARY_OPERATOR and front_end.unary_operator(node) == "&")


_VISITORS = {
    CursorKind.COMPOUND_STMT: AccessFinder._block,
    CursorKind.IF_STMT: AccessFinder._choice,
    CursorKind.CONDITIONAL_OPERATOR: AccessFinder._choice,
    CursorKind.FOR_STMT: AccessFinder._loop,
    CursorKind.WHILE_STMT: AccessFinder._loop,
    CursorKind.DO_STMT: AccessFinder._loop,
    CursorKind.SWITCH_STMT: AccessFinder._loop,
    CursorKind.VAR_DECL: AccessFinder._declaration,
    CursorKind.BINARY_OPERATOR: AccessFinder._binary,
    CursorKind.COMPOUND_ASSIGNMENT_OPERATOR: AccessFinder._update,
    CursorKind.UNARY_OPERATOR: AccessFinder._unary,
    CursorKind.DECL_REF_EXPR: AccessFinder._load,
    CursorKind.ARRAY_SUBSCRIPT_EXPR: AccessFinder._load,
    CursorKind.CALL_EXPR: AccessFinder._call,
    CursorKind.INTEGER_LITERAL: AccessFinder._nothing,
    CursorKind.CXX_UNARY_EXPR: AccessFinder._nothing,  # sizeof does not evaluate its operand.
}
