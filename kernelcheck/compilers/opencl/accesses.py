"""Every read and write that a kernel can make, and what each value read goes on to feed."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from clang.cindex import CursorKind, TypeKind

from kernelcheck.compilers.opencl import front_end
from kernelcheck.compilers.opencl.constants import Constants
from kernelcheck.compilers.opencl.front_end import Node, children, identity

OUTSIDE = 0
"""Stands for all that a compiler must preserve: global memory, control flow, unknown calls."""

_OBSERVED = frozenset({OUTSIDE})
_POINTER = TypeKind.POINTER.value
_ADDRESS_TYPES = {_POINTER, TypeKind.CONSTANTARRAY.value, TypeKind.INCOMPLETEARRAY.value}
_JUMP_TARGETS = (CursorKind.LABEL_STMT, CursorKind.CASE_STMT, CursorKind.DEFAULT_STMT)
_WORK_ITEM_FUNCTIONS = {"get_local_id", "get_group_id", "get_global_id"}
_VARIABLES = (CursorKind.VAR_DECL, CursorKind.PARM_DECL)
_WRAPPERS = (CursorKind.PAREN_EXPR, CursorKind.UNEXPOSED_EXPR, CursorKind.MEMBER_REF_EXPR)


@dataclass(frozen=True)
class Access:
    is_write: bool
    indices: tuple[Node, ...] | None
    """None when the element is reached through a pointer."""
    size_bytes: int
    scope: int
    """Numbers the innermost branch or loop. 0 is the kernel's top level."""
    barriers_before: int


@dataclass(frozen=True)
class _Context:
    feeds: frozenset[int] = frozenset()
    """Empty for a statement, whose value is thrown away."""
    scope: int = 0

    def into(self, variables: Iterable[int]) -> "_Context":
        return _Context(frozenset(variables), self.scope)

    def observed(self) -> "_Context":
        return self.into(_OBSERVED)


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
        self.flows: dict[int, set[int]] = defaultdict(set)
        """For each variable, those that its value feeds."""
        self._is_plain: dict[int, bool] = {}
        self.functions: dict[int, Node] = {identity(kernel): kernel}
        self._pointees: dict[int, set[int]] = {}
        self._calls_followed: set[tuple[int, tuple[frozenset[int], ...]]] = set()
        self._constants = Constants()
        self._scopes = 0
        self._barriers = 0
        # A stack and not recursion: generated expressions nest deeper than Python allows.
        pending: _Work = [(children(kernel)[-1], _Context())]
        while pending:
            node, context = pending.pop()
            pending += reversed(_VISITORS.get(node.kind, AccessFinder._other)(self, node, context))

    def _other(self, node: Node, context: _Context) -> _Work:
        return [(operand, context) for operand in front_end.operands(node)]

    def _nothing(self, _node: Node, _context: _Context) -> _Work:
        return []

    def _block(self, node: Node, context: _Context) -> _Work:
        statements = children(node)
        kinds = [statement.kind for statement in statements]
        if CursorKind.RETURN_STMT in kinds and not any(kind in _JUMP_TARGETS for kind in kinds):
            statements = statements[: kinds.index(CursorKind.RETURN_STMT) + 1]
        return [(statement, context) for statement in statements]

    def _label(self, node: Node, context: _Context) -> _Work:
        self._constants.forget_all()
        return self._other(node, context)

    def _return(self, node: Node, context: _Context) -> _Work:
        return self._other(node, context.observed())

    def _choice(self, node: Node, context: _Context) -> _Work:
        condition, *branches = children(node)
        value = self._constants.value(condition)
        if value is not None:
            return [(branch, context) for branch in (branches[:1] if value else branches[1:])]
        return [(condition, context.observed()), *((b, self._inside(context)) for b in branches)]

    def _loop(self, node: Node, context: _Context) -> _Work:
        parts = children(node)
        if self._never_entered(node, parts):
            return []
        self._constants.forget_all()
        inside = self._inside(context)
        body = parts[0 if node.kind == CursorKind.DO_STMT else -1]
        return [(part, inside if part is body else inside.observed()) for part in parts]

    def _never_entered(self, loop: Node, parts: list[Node]) -> bool:
        if loop.kind == CursorKind.WHILE_STMT:
            return self._constants.value(parts[0]) == 0
        # libclang omits a `for` loop's empty clauses, so only a full one shows its condition.
        if loop.kind == CursorKind.FOR_STMT and len(parts) == 4:
            if parts[0].kind != CursorKind.DECL_STMT:
                return front_end.integer_value(parts[1]) == 0
            for variable in children(parts[0]):
                self._constants.declare(variable)
            return self._constants.value(parts[1]) == 0
        return False

    def _inside(self, context: _Context) -> _Context:
        self._scopes += 1
        return replace(context, scope=self._scopes)

    def _declaration(self, node: Node, context: _Context) -> _Work:
        expressions = [child for child in children(node) if child.kind.is_expression()]
        if expressions and _is_pointer(node):
            return self._point(identity(node), expressions[-1], context)
        # A loop's own counter is declared with the loop's clauses, which are observed.
        if not context.feeds:
            self._constants.declare(node)
        return [(expression, context.into({identity(node)})) for expression in expressions]

    def _binary(self, node: Node, context: _Context) -> _Work:
        operator = front_end.binary_operator(node)
        if operator in ("&&", "||"):
            return self._other(node, context if context.feeds else context.observed())
        if operator != "=":
            return self._other(node, context)
        target, value = children(node)
        if target.kind == CursorKind.DECL_REF_EXPR and _is_pointer(target):
            return self._point(identity(target.referenced), value, context)
        return self._store(target, [value], context)

    def _update(self, node: Node, context: _Context) -> _Work:
        """`+=`, `++` and their kind. As a statement, the old value feeds only the new one."""
        target, *values = children(node)
        if _is_pointer(target):
            return [(value, context.observed()) for value in values]
        return self._store(target, values, context) + ([(target, context)] if context.feeds else [])

    def _unary(self, node: Node, context: _Context) -> _Work:
        operator = front_end.unary_operator(node)
        if operator in ("*", "&"):
            return self._load(node, context)
        if operator in ("++", "--") and not _is_pointer(node):
            return self._update(node, context)
        return self._other(node, context)

    def _variable(self, node: Node, context: _Context) -> _Work:
        """A short cut for private scalars, which are most of what a generated kernel names."""
        declaration = front_end.referenced(node)
        variable = identity(declaration)
        if variable not in self._is_plain:
            is_plain = not _is_address(declaration) and front_end.is_private(declaration.type)
            self._is_plain[variable] = is_plain
        if not self._is_plain[variable]:
            return self._load(node, context)
        self.flows[variable] |= context.feeds
        return []

    def _load(self, node: Node, context: _Context) -> _Work:
        place = self._locate(node)
        if _is_address(node):
            # An address that goes where it cannot be followed may be used in any way.
            place.is_direct = False
            context = context.observed()
            self._record(node, place, context, is_write=True)
        self._record(node, place, context, is_write=False)
        return [(operand, context) for operand in place.operands]

    def _store(self, target: Node, values: list[Node], context: _Context) -> _Work:
        place = self._locate(target)
        place.is_direct &= not _is_address(target)
        self._record(target, place, context, is_write=True)
        # An assignment inside a larger expression passes its value on as well.
        into = context.into(place.variables | context.feeds)
        return [(node, into) for node in (*place.operands, *values)]

    def _point(self, pointer: int, address: Node, context: _Context) -> _Work:
        place = self._locate(address)
        self._pointees.setdefault(pointer, set()).update(place.variables)
        self._constants.forget(place.variables)
        return [(operand, context.observed()) for operand in place.operands]

    def _call(self, node: Node, context: _Context) -> _Work:
        name = node.spelling
        if name in _WORK_ITEM_FUNCTIONS:
            return []
        arguments = children(node)[1:]
        if definition := node.get_definition():
            return self._follow_call(definition, arguments, context)
        if name.startswith("vstore") and arguments:
            return self._store(arguments[-1], arguments[:-1], context)
        if name.startswith("vload") and arguments:
            place = replace(self._locate(arguments[-1]), is_direct=False)
            self._record(node, place, context, is_write=False)
            return [(operand, context) for operand in (*place.operands, *arguments[:-1])]
        self._barriers += name.endswith(("barrier", "mem_fence"))
        if front_end.type_kind(node) == TypeKind.VOID.value or any(map(_is_address, arguments)):
            context = context.observed()
        return [(argument, context) for argument in arguments]

    def _follow_call(self, function: Node, arguments: list[Node], context: _Context) -> _Work:
        work: _Work = []
        parameters = [identity(parameter) for parameter in function.get_arguments()]
        for parameter, argument in zip(parameters, arguments, strict=False):
            if _is_address(argument):
                work += self._point(parameter, argument, context)
            else:
                work.append((argument, context.into({parameter})))
        pointees = tuple(frozenset(self._pointees.get(name, ())) for name in parameters)
        if (identity(function), pointees) not in self._calls_followed:
            self._calls_followed.add((identity(function), pointees))
            self.functions[identity(function)] = function
            work.append((children(function)[-1], self._inside(_Context())))
        return work

    def _record(self, node: Node, place: _Place, context: _Context, is_write: bool) -> None:
        indices = tuple(place.operands) if place.is_direct else None
        if is_write:
            self._constants.forget(place.variables)
        access = Access(
            is_write, indices, front_end.size_bytes(node), context.scope, self._barriers
        )
        for variable in place.variables:
            self.accesses[variable].append(access)
            self.flows[variable] |= set() if is_write else context.feeds

    def _locate(self, expression: Node) -> _Place:
        place = _Place()
        pending = [expression]
        while pending:
            node = pending.pop()
            kind = node.kind
            if kind is CursorKind.DECL_REF_EXPR:
                self._name(front_end.referenced(node), place)
                continue
            parts = children(node)
            if len(parts) == 1 and (kind in _WRAPPERS or _takes_address(node)):
                pending += parts
                continue
            addresses: list[Node] = []
            numbers: list[Node] = []
            for part in parts:
                if part.kind is not CursorKind.TYPE_REF:
                    (addresses if _is_address(part) else numbers).append(part)
            if not addresses or kind is CursorKind.CALL_EXPR:
                place.variables.add(OUTSIDE)
                place.operands += [node] if kind is CursorKind.CALL_EXPR else numbers
                continue
            place.is_direct &= kind is CursorKind.ARRAY_SUBSCRIPT_EXPR
            place.operands += numbers
            pending += addresses
        return place

    def _name(self, declaration: Node, place: _Place) -> None:
        if declaration.kind not in _VARIABLES:
            return
        is_pointer = _is_pointer(declaration)
        if is_pointer:
            place.is_direct = False
            place.variables |= self._pointees.get(identity(declaration), _OBSERVED)
        if not is_pointer or front_end.is_local(declaration.type):
            place.variables.add(identity(declaration))


def _is_pointer(node: Node) -> bool:
    kind = front_end.type_kind(node)
    return kind == _POINTER or (kind in _ADDRESS_TYPES and node.kind is CursorKind.PARM_DECL)


def _is_address(node: Node) -> bool:
    return front_end.type_kind(node) in _ADDRESS_TYPES


def _takes_address(node: Node) -> bool:
    return bool(node.kind == CursorKind.UNARY_OPERATOR and front_end.unary_operator(node) == "&")


_VISITORS = {
    CursorKind.COMPOUND_STMT: AccessFinder._block,
    CursorKind.LABEL_STMT: AccessFinder._label,
    CursorKind.RETURN_STMT: AccessFinder._return,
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
    CursorKind.DECL_REF_EXPR: AccessFinder._variable,
    CursorKind.ARRAY_SUBSCRIPT_EXPR: AccessFinder._load,
    CursorKind.CALL_EXPR: AccessFinder._call,
    CursorKind.CXX_UNARY_EXPR: AccessFinder._nothing,  # sizeof does not evaluate its operand.
}
