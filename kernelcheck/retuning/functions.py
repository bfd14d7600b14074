"""Judge one function and, if it fails, repair it: recover, search, compile, time, prove."""

from dataclasses import dataclass

from kernelcheck.retuning.accounts import describe
from kernelcheck.retuning.candidates import Candidate, Proposer
from kernelcheck.retuning.exchange import Function, Recovered
from kernelcheck.retuning.judging import Build, Judge, check_repairable
from kernelcheck.retuning.proof import Prover
from kernelcheck.retuning.timing import Stopwatch
from kernelcheck.vocabulary.repairs import Repair, Strategy, Timing
from kernelcheck.vocabulary.tilings import Tiling

_TIMED_CANDIDATES = 6


@dataclass(frozen=True)
class Outcome:
    ir: str | None = None
    """None if the function stays as it was given."""
    repair: Repair | None = None
    tiling: Tiling | None = None


@dataclass(frozen=True)
class Repairer:
    judge: Judge
    seed: int = 0
    stopwatch: Stopwatch | None = None

    def settle(self, function: Function) -> Outcome:
        before = self._as_tvm_builds_it(function)
        if before and not before.obstacles:
            return Outcome(None if function.is_scheduled else before.ir)
        if before:
            check_repairable(before.obstacles)
        recovered = self.judge.workers.tvm.recover(function.ir)
        count = _TIMED_CANDIDATES if self.stopwatch else 1
        candidates = Proposer(self.judge, self.seed).candidates(recovered, count)
        return self.proved(function, before, recovered, candidates)

    def _as_tvm_builds_it(self, function: Function) -> Build | None:
        if function.is_scheduled:
            return self.judge.build(function.ir)
        if not function.is_under_relax:
            return None
        ir = self.judge.workers.tvm.default_schedule(function.ir, self.judge.target)
        return self.judge.build(ir) if ir else None

    def proved(
        self,
        function: Function,
        before: Build | None,
        recovered: Recovered,
        candidates: list[Candidate],
    ) -> Outcome:
        chosen, timing = self._chosen(candidates)
        references = (recovered.plain_ir, function.ir) if function.is_scheduled else (function.ir,)
        repair = Repair(
            function=function.name,
            findings=before.obstacles if before else (),
            strategy=Strategy.TILED if chosen.tiling else Strategy.GENERIC,
            before=describe(before.report, recovered.workload, recovered.tiling)
            if before
            else None,
            after=describe(chosen.build.report, recovered.workload, chosen.tiling),
            proof=Prover(self.judge.workers).prove(chosen.build.ir, *references),
            timing=timing,
        )
        return Outcome(chosen.build.ir, repair, chosen.tiling)

    def _chosen(self, candidates: list[Candidate]) -> tuple[Candidate, Timing | None]:
        if self.stopwatch is None:
            return candidates[0], None
        number, timing = self.stopwatch.fastest([each.build.ir for each in candidates])
        return candidates[number], timing
