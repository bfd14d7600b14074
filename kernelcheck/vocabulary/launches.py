"""How a kernel is started."""

from dataclasses import dataclass

Extent = tuple[int, int, int]
"""Sizes in x, y and z."""


@dataclass(frozen=True)
class KernelCall:
    """A launch with everything needed to repeat it."""

    kernel: str
    source: str
    buffers: tuple[int, ...]
    """For each argument, its position among the arrays that the calls share."""
    grid: Extent
    block: Extent
