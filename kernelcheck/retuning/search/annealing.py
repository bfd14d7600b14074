"""Find the tilings that fit by arithmetic and that the model likes best. Nothing is compiled.

It is simulated annealing, since limits make cliffs that a plain descent stops at.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import exp, log, log2
from random import Random

from kernelcheck.retuning.search.cost import Gpu, modelled_cost
from kernelcheck.retuning.search.tightest_limits import Budget
from kernelcheck.retuning.search.tiling_space import Space
from kernelcheck.tilings.workloads import Split, Tiling, Workload

_WALKS = 2
_STEPS = 2000
_LEAST_DIFFERENCE = 3  # In doublings and halvings. Near twins would teach a stopwatch nothing.
_HOTTEST, _COLDEST = 0.3, 0.01  # As scores are logarithms, these are shares of the cost.

# The tiling that failed was often tuned on hardware, and so knows things that the model does not.
# To halve or double one of its factors, a rival must be this much cheaper.
_PRICE_OF_A_CHANGE = 0.05
_PRICE_OF_EXCESS = 2.0
# The model trusts a cache to hold what is not in shared memory, and knows nothing of its size.
PRICE_OF_NOT_SHARING = 0.3


@dataclass
class _Search:
    space: Space
    budget: Budget
    gpus: Sequence[Gpu]
    failed: Tiling | None
    scores: dict[Tiling, float] = field(default_factory=dict)
    fitting: dict[Tiling, float] = field(default_factory=dict)

    def walk(self, tiling: Tiling, random: Random) -> None:
        score = self._score(tiling)
        for step in range(_STEPS):
            temperature = _HOTTEST * (_COLDEST / _HOTTEST) ** (step / _STEPS)
            rival = self.space.moved(tiling, random)
            rival_score = self._score(rival)
            if rival_score <= score or random.random() < exp((score - rival_score) / temperature):
                tiling, score = rival, rival_score

    def _score(self, tiling: Tiling) -> float:
        if tiling not in self.scores:
            score = log(modelled_cost(self.space.workload, tiling, self.gpus))
            score += PRICE_OF_NOT_SHARING * len(tiling.unshared)
            score += _PRICE_OF_A_CHANGE * _distance(tiling, self.failed or tiling)
            launched, excess = self._launched(tiling)
            if excess or not self.space.holds(tiling):
                score += _PRICE_OF_EXCESS * excess + _HOTTEST
            else:
                self.fitting[launched] = score
            self.scores[tiling] = score
        return self.scores[tiling]

    def _launched(self, tiling: Tiling) -> tuple[Tiling, float]:
        """How its sizes are dealt to x, y and z costs nothing, so that changes only if it must."""
        excess = self.budget.excess(self.space.workload, tiling)
        if not excess or self.space.is_template:
            return tiling, excess
        other = tiling._replace(is_flat=not tiling.is_flat)
        other_excess = self.budget.excess(self.space.workload, other)
        return (other, other_excess) if other_excess < excess else (tiling, excess)


def best_tilings(
    space: Space, budget: Budget, gpus: Sequence[Gpu], failed: Tiling | None, seed: int, count: int
) -> list[Tiling]:
    """Best first, and no two alike. Empty if none was found that fits."""
    search, random = _Search(space, budget, gpus, failed), Random(seed)
    for _ in range(_WALKS):
        search.walk(failed or space.least or smallest(space.workload), random)
    best: list[Tiling] = []
    for tiling in sorted(search.fitting, key=lambda tiling: (search.fitting[tiling], tiling)):
        if len(best) < count and all(_distance(tiling, b) >= _LEAST_DIFFERENCE for b in best):
            best.append(tiling)
    return best


def smallest(workload: Workload) -> Tiling:
    return Tiling((Split(),) * len(workload.spatial), (1,) * len(workload.reduction))


def _distance(one: Tiling, other: Tiling) -> float:
    """In doublings and halvings."""
    return sum(abs(log2(a / b)) for a, b in zip(_factors(one), _factors(other), strict=True))


def _factors(tiling: Tiling) -> list[int]:
    return [*(factor for split in tiling.spatial for factor in split), *tiling.reduction]
