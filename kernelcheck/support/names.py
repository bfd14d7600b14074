"""C++ names as people read them."""

from collections.abc import Iterable
from contextlib import suppress

_MANGLED_PREFIX = "_Z"
_TIME_LIMIT_SECONDS = 3


def readable_names(names: Iterable[str]) -> dict[str, str]:
    """A name that is not mangled, or cannot be demangled, stays as it is."""
    readable = {name: name for name in names}
    if mangled := [name for name in readable if name.startswith(_MANGLED_PREFIX)]:
        from kernelcheck.support.processes import PROCESSES
        from kernelcheck.support.worker import WorkerError

        # In a worker, since a short name can expand without end, or overflow the stack.
        with PROCESSES, suppress(WorkerError):
            job = f"{__name__}:demangle_all"
            readable |= PROCESSES.call(job, mangled, time_limit_seconds=_TIME_LIMIT_SECONDS)
    return readable


def demangle_all(names: list[str]) -> dict[str, str]:
    import pycxxfilt

    readable = {}
    for name in names:
        with suppress(ValueError):
            # A template's name includes its return type, which for a kernel is always this one.
            readable[name] = (pycxxfilt.demangle(name) or name).removeprefix("void ")
    return readable
