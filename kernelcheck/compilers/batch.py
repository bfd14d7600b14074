"""Compile what is not in the cache, in parallel."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial

from kernelcheck.compilers.jobs import Job
from kernelcheck.compilers.measurement import Measurement, combined
from kernelcheck.compilers.measurement_cache import Results
from kernelcheck.compilers.measurers import measurer_for
from kernelcheck.compilers.session import Session
from kernelcheck.support.processes import PROCESSES
from kernelcheck.support.threads import as_finished, thread_count


def measure_all(
    jobs: Iterable[Job], session: Session, progress: Callable[[int, int], None] | None = None
) -> dict[Job, Measurement]:
    """`progress` is told how many compiler runs are done, and of how many."""
    with PROCESSES:
        results = Results(session)
        stored = {job: results.load(job) for job in dict.fromkeys(jobs)}
        measured = {job: found for job, found in stored.items() if found is not None}
        pieces = {j: measurer_for(j.api, j.kind).split(j) for j in stored if j not in measured}
        runs = [(job, number) for job in pieces for number in range(len(pieces[job]))]
        report = progress if progress and runs else lambda *_: None
        report(0, len(runs))
        parts: dict[Job, dict[int, Measurement]] = defaultdict(dict)
        work = [pieces[job][number] for job, number in runs]
        lengths = [len(piece.text) for piece in work]
        finished = as_finished(partial(measure, session=session), work, lengths, thread_count())
        for done, (index, part) in enumerate(finished, 1):
            job, number = runs[index]
            parts[job][number] = part
            if len(parts[job]) == len(pieces[job]):
                measured[job] = combined([parts[job][n] for n in sorted(parts[job])])
                results.store(job, measured[job])
            report(done, len(runs))
        return measured


def measure(job: Job, session: Session) -> Measurement:
    return measurer_for(job.api, job.kind).measure(job, session)
