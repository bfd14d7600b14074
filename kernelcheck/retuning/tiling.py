"""A reduction over products of tensors, and the ways to tile it. Plain arithmetic, with no TVM.

Nothing here is particular to one layout. A convolution is told from a matrix product, and NCHW
from NHWC, only by how far each axis moves along each dimension of each operand.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

from kernelcheck.vocabulary.launches import Extent
from kernelcheck.vocabulary.repairs import AxisSplit

TILED_AXES = 3
"""The last three output axes go to z, y and x, so that threads in x store to adjacent addresses."""


@dataclass(frozen=True)
class Axis:
    name: str
    extent: int


@dataclass(frozen=True)
class Reach:
    """How far an index moves as one axis steps through a tile."""

    axis: int
    """A position among the tiled output axes followed by the reduction axes."""
    distances: tuple[int, ...]
    """For a tile of 1, of 2, and so on."""


@dataclass(frozen=True)
class Operand:
    element_bytes: int
    dimensions: tuple[tuple[Reach, ...], ...]

    def elements(self, tile: Sequence[int]) -> int:
        """The size of the box that a tile reads."""
        return prod(
            1 + sum(reach.distances[tile[reach.axis] - 1] for reach in dimension)
            for dimension in self.dimensions
        )


@dataclass(frozen=True)
class Workload:
    batch: int
    """The product of the output axes that come before the tiled ones."""
    spatial: tuple[Axis, ...]
    reduction: tuple[Axis, ...]
    operands: tuple[Operand, ...]


@dataclass(frozen=True, order=True)
class Split:
    """One block's share of an output axis."""

    virtual_threads: int
    threads: int
    inner: int

    @property
    def tile(self) -> int:
        return self.virtual_threads * self.threads * self.inner


@dataclass(frozen=True, order=True)
class Tiling:
    spatial: tuple[Split, ...]
    reduction: tuple[int, ...]
    """How much of each reduction axis is in shared memory at one time."""

    @property
    def threads(self) -> int:
        return prod(split.threads for split in self.spatial)

    @property
    def block(self) -> Extent:
        return _as_xyz([split.threads for split in self.spatial])


def block_tile(workload: Workload, tiling: Tiling) -> list[int]:
    sizes = [*(split.tile for split in tiling.spatial), *tiling.reduction]
    axes = (*workload.spatial, *workload.reduction)
    return [min(size, axis.extent) for size, axis in zip(sizes, axes, strict=True)]


def shared_bytes(workload: Workload, tiling: Tiling) -> int:
    tile = block_tile(workload, tiling)
    return sum(operand.element_bytes * operand.elements(tile) for operand in workload.operands)


def block_counts(workload: Workload, tiling: Tiling) -> list[int]:
    pairs = zip(workload.spatial, tiling.spatial, strict=True)
    return [-(-axis.extent // split.tile) for axis, split in pairs]


def round_counts(workload: Workload, tiling: Tiling) -> list[int]:
    pairs = zip(workload.reduction, tiling.reduction, strict=True)
    return [-(-axis.extent // inner) for axis, inner in pairs]


def grid(workload: Workload, tiling: Tiling) -> Extent:
    first, *rest = block_counts(workload, tiling)
    return _as_xyz([workload.batch * first, *rest])


def describe(workload: Workload, tiling: Tiling) -> tuple[AxisSplit, ...]:
    spatial = zip(workload.spatial, block_counts(workload, tiling), tiling.spatial, strict=True)
    reduction = zip(
        workload.reduction, round_counts(workload, tiling), tiling.reduction, strict=True
    )
    return (
        *(AxisSplit(a.name, (n, s.virtual_threads, s.threads, s.inner)) for a, n, s in spatial),
        *(AxisSplit(axis.name, (rounds, inner)) for axis, rounds, inner in reduction),
    )


def _as_xyz(outermost_first: list[int]) -> Extent:
    x, y, z = [*reversed(outermost_first), 1, 1][:3]
    return x, y, z
