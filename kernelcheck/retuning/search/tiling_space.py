"""The tilings of a workload, as small random changes from one to the next."""

from dataclasses import dataclass
from functools import cache
from math import isqrt, prod
from random import Random

from kernelcheck.tilings.workloads import Split, Tiling, Workload, ceil_div

_LARGEST_FACTOR = 1024
_SMALL_FACTORS = range(1, 9)


@dataclass(frozen=True)
class Space:
    workload: Workload
    fixed_axes: frozenset[int] = frozenset()
    """They keep the factors of the tiling that the search starts from."""
    is_template: bool = False
    """As in AutoTVM: tiles divide their axes, operands are shared, and x, y and z are all used."""
    least: Tiling | None = None
    """Where to start with no tiling that failed, if not from all ones."""

    def moved(self, tiling: Tiling, random: Random) -> Tiling:
        """It may be the same tiling."""
        if not self.is_template and random.random() < 0.04:
            operand = random.randrange(len(self.workload.operands))
            return tiling._replace(unshared=tuple(sorted({*tiling.unshared} ^ {operand})))
        extents = self.workload.extents
        axes = [n for n, size in enumerate(extents) if size > 1 and n not in self.fixed_axes]
        # Two at once can trade threads or shared memory between axes, at no loss on the way.
        for axis in random.sample(axes, min(random.choice((1, 2)), len(axes))):
            tiling = self._with_axis_moved(tiling, axis, random)
        return tiling

    def holds(self, tiling: Tiling) -> bool:
        tiles = [*(split.tile for split in tiling.spatial), *tiling.reduction]
        return all(
            self._allows(axis, tile) or axis in self.fixed_axes for axis, tile in enumerate(tiles)
        )

    def _allows(self, axis: int, tile: int) -> bool:
        extent = self.workload.extents[axis]
        if self.is_template and extent % tile:
            return False
        return tile < 2 * extent and self.workload.is_even(axis, tile)

    def _with_axis_moved(self, tiling: Tiling, axis: int, random: Random) -> Tiling:
        spatial, reduction = list(tiling.spatial), list(tiling.reduction)
        if axis < len(spatial):
            spatial[axis] = Split(*self._factors_moved(axis, list(spatial[axis]), random))
        else:
            at = axis - len(spatial)
            (reduction[at],) = self._factors_moved(axis, [reduction[at]], random)
        return tiling._replace(spatial=tuple(spatial), reduction=tuple(reduction))

    def _factors_moved(self, axis: int, factors: list[int], random: Random) -> list[int]:
        chosen, other = random.randrange(len(factors)), random.randrange(len(factors))
        if chosen != other and factors[other] > 1 and random.random() < 0.5:
            part = random.choice(divisors(factors[other])[1:])
            factors[other] //= part
            factors[chosen] *= part
            return factors
        now, rest = factors[chosen], prod(factors) // factors[chosen]
        room = ceil_div(self.workload.extents[axis], rest)
        options = [f for f in _factors_for(room) if self._allows(axis, f * rest)]
        lower, higher = [f for f in options if f < now], [f for f in options if f > now]
        factors[chosen] = random.choice([*lower[-3:], *higher[:3]] or [1])
        return factors


@cache
def divisors(number: int) -> tuple[int, ...]:
    small = [n for n in range(1, isqrt(number) + 1) if number % n == 0]
    return tuple(sorted({*small, *(number // n for n in small)}))


@cache
def _factors_for(extent: int) -> tuple[int, ...]:
    """Its divisors and, since a prime has none of use, factors that overhang it only a little."""
    powers = (1 << bits for bits in range(_LARGEST_FACTOR.bit_length()))
    shares = (ceil_div(extent, parts) for parts in _SMALL_FACTORS)
    overhanging = (n for n in (*powers, *shares, *_SMALL_FACTORS) if -extent % n * 4 <= extent)
    return tuple(sorted(n for n in {*divisors(extent), *overhanging} if n <= _LARGEST_FACTOR))
