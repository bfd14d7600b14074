"""The strings that one function refers to. Functions share them, so a search could not tell."""

from collections import deque
from collections.abc import Iterator

from kernelcheck.readers.hosts.code import HostCode
from kernelcheck.readers.machine.effects import Flow, apply
from kernelcheck.readers.machine.graph import Block, Decoder, InstructionSet
from kernelcheck.readers.machine.state import Globals, State, image_offset

_MAX_STRING_BYTES = 4096


def referenced_strings(
    code: HostCode, instruction_set: InstructionSet, function: int
) -> Iterator[str]:
    """Nearest the entry first, and once for each branch that leads to one.

    Raises `AnalysisError` if the function cannot be decoded.
    """
    graph = Decoder(code, instruction_set).graph(function)
    found: dict[int, list[str]] = {}
    pending = deque([(function, State(Globals(code)))])
    while pending:
        address, state = pending.popleft()
        if address not in found:
            offsets = _new_addresses(graph[address], state)
            texts = (code.read_only_bytes(each, _MAX_STRING_BYTES) for each in offsets)
            found[address] = [t.partition(b"\0")[0].decode(errors="replace") for t in texts]
            pending += [(successor, state.copy()) for successor in graph[address].successors]
        yield from found[address]


def _new_addresses(block: Block, state: State) -> list[int]:
    """Those in registers at a call or at the end. Before that, one may be only a page's."""
    known = set(map(image_offset, state.registers.values()))
    found: dict[int | None, None] = {}
    for number, (_, instruction) in enumerate(block.instructions, 1):
        apply(instruction.effects, state)
        if instruction.flow is Flow.CALL or number == len(block.instructions):
            found |= dict.fromkeys(map(image_offset, state.registers.values()))
    return [offset for offset in found if offset is not None and offset not in known]
