"""Which kernels the user asks about, and the sizes that they supply."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from kernelcheck.vocabulary.errors import UsageError
from kernelcheck.vocabulary.launches import Launch, Sizes, Unfixed
from kernelcheck.vocabulary.modules import Kernel


@dataclass(frozen=True)
class Selection:
    pattern: str | None = None
    given: Launch | None = None

    def includes(self, name: str) -> bool:
        return self.pattern is None or name == self.pattern or fnmatchcase(name, self.pattern)

    def apply(self, kernels: Iterable[Kernel]) -> list[Kernel]:
        return [self._with_sizes(kernel) for kernel in kernels if self.includes(kernel.name)]

    def _with_sizes(self, kernel: Kernel) -> Kernel:
        """What is given never replaces a constant in the input, which is what will really run."""
        if self.given is None:
            return kernel
        launches = [launch.filled_from(self.given) for launch in kernel.launches]
        # As in CUDA's own launch syntax, dynamic memory that is not mentioned is none.
        alone = self.given.filled_from(Launch(dynamic_shared_bytes=0))
        return replace(kernel, launches=tuple(dict.fromkeys(launches or [alone])))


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
