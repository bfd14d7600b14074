"""Which kernels the user asks about, and the sizes that they supply."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from kernelcheck.support.names import readable_names
from kernelcheck.vocabulary.errors import UsageError
from kernelcheck.vocabulary.launches import Launch, Sizes, Unfixed
from kernelcheck.vocabulary.modules import Kernel


@dataclass(frozen=True)
class Selection:
    pattern: str | None = None
    given: Launch | None = None
    readable: Mapping[str, str] = field(default_factory=dict)

    def knowing(self, names: Iterable[str]) -> "Selection":
        """Able to match `names` as reports show them, which is demangled."""
        return self if self.pattern is None else replace(self, readable=readable_names(names))

    def includes(self, name: str) -> bool:
        if self.pattern is None:
            return True
        readable = self.readable.get(name, name)
        # `gemm<64>(float*)` also answers to `gemm<64>` and to `gemm`.
        ends = (end.start() for end in re.finditer(r"[<(]", readable))
        spellings = (name, readable, *(readable[:end] for end in ends if end))
        return any(each == self.pattern or fnmatchcase(each, self.pattern) for each in spellings)

    def apply(self, kernels: Iterable[Kernel]) -> list[Kernel]:
        if self.pattern is None and self.given is None:
            return list(kernels)
        return [self._with_sizes(kernel) for kernel in kernels if self.includes(kernel.name)]

    def _with_sizes(self, kernel: Kernel) -> Kernel:
        """What is given never replaces a constant in the input, which is what will really run."""
        if self.given is None:
            return kernel
        launches = [launch.filled_from(self.given) for launch in kernel.launches]
        # As in CUDA's own launch syntax, dynamic memory that is not mentioned is none.
        alone = self.given.filled_from(Launch(dynamic_shared_bytes=0))
        return kernel._replace(launches=tuple(dict.fromkeys(launches or [alone])))


def select(
    pattern: str | None,
    grid: int | Sequence[int] | None,
    block: int | Sequence[int] | None,
    dynamic_shared_bytes: int | None,
) -> Selection:
    if (grid, block, dynamic_shared_bytes) == (None, None, None):
        return Selection(pattern)
    if dynamic_shared_bytes is not None and dynamic_shared_bytes < 0:
        raise UsageError(f"dynamic shared memory cannot be {dynamic_shared_bytes} bytes")
    dynamic = Unfixed.CALLER if dynamic_shared_bytes is None else dynamic_shared_bytes
    return Selection(pattern, Launch(_sizes("grid", grid), _sizes("block", block), dynamic))


def _sizes(what: str, given: int | Sequence[int] | None) -> Sizes:
    if given is None:
        return (Unfixed.CALLER,) * 3
    sizes = [given] if isinstance(given, int) else list(given)
    if not 1 <= len(sizes) <= 3 or not all(isinstance(size, int) and size >= 1 for size in sizes):
        raise UsageError(f"a {what} is one to three whole numbers of 1 or more, not {given!r}")
    x, y, z = [*sizes, 1, 1][:3]
    return x, y, z
