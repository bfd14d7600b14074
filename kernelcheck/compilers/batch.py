"""Compile what is not in the cache, in parallel."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from kernelcheck.compilers import kernel_spans
from kernelcheck.compilers.cuda import builds, ptxas
from kernelcheck.compilers.cuda.source import measure_cuda_source
from kernelcheck.compilers.includes import find_escaping_include
from kernelcheck.compilers.isolation import measure_isolating
from kernelcheck.compilers.jobs import Job
from kernelcheck.compilers.measurement import Measurement, combined, missing_header
from kernelcheck.compilers.measurement_cache import Results
from kernelcheck.compilers.session import Session
from kernelcheck.support.processes import PROCESSES
from kernelcheck.support.threads import as_finished, thread_count
from kernelcheck.vocabulary.modules import CodeKind

# Each piece pays again for NVRTC's start and for the headers, which is about what this takes.
_LEAST_PIECE_CHARACTERS = 20_000
# Length is a poor guide to time, so long source gets several pieces for each core to even it out.
_PIECES_PER_THREAD = 3
_LEAST_EXTRA_PIECE_CHARACTERS = 400_000


def measure_all(
    jobs: Iterable[Job], session: Session, progress: Callable[[int, int], None] | None = None
) -> dict[Job, Measurement]:
    """`progress` is told how many compiler runs are done, and of how many."""
    with PROCESSES:
        results = Results(session)
        stored = {job: results.load(job) for job in dict.fromkeys(jobs)}
        measured = {job: found for job, found in stored.items() if found is not None}
        pieces = {job: _pieces(job) for job in stored if job not in measured}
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


def _pieces(job: Job) -> list[Job]:
    """Only TVM's source is split: its kernels never refer to one another."""
    if job.kind is not CodeKind.TVM_CUDA_SOURCE:
        return [job]
    threads, length = thread_count(), len(job.text)
    count = max(
        min(threads, length // _LEAST_PIECE_CHARACTERS),
        min(threads * _PIECES_PER_THREAD, length // _LEAST_EXTRA_PIECE_CHARACTERS),
    )
    if threads == 1 or count < 2:
        return [job]
    return [replace(job, text=text) for text in kernel_spans.split_kernels(job.text, count)]


def measure(job: Job, session: Session) -> Measurement:
    if header := _forbidden_header(job):
        return missing_header(header, job.preprocessing)
    if job.architecture is None:
        return _measure_opencl(job, session)
    if job.kind is CodeKind.PTX:
        return ptxas.measure_ptx(job.text, job.architecture, session)
    build = builds.TVM_BUILD if job.kind is CodeKind.TVM_CUDA_SOURCE else builds.PLAIN_BUILD
    return measure_cuda_source(job.text, job.architecture, build, job.preprocessing, session)


def _forbidden_header(job: Job) -> str | None:
    """Clang can be given an empty file system. NVRTC has no switch for that."""
    is_sealed = job.kind is CodeKind.OPENCL_SOURCE and not job.preprocessing.reads_files
    if is_sealed or job.kind is CodeKind.PTX or job.preprocessing.may_read_any_file:
        return None
    return find_escaping_include(job.text)


def _measure_opencl(job: Job, session: Session) -> Measurement:
    def in_worker(source: str) -> Measurement:
        function = "kernelcheck.compilers.opencl.measure:measure_opencl"
        measurement: Measurement = session.call(function, source, job.extensions, job.preprocessing)
        return replace(measurement, compiler="libclang")

    return measure_isolating("Clang", kernel_spans, job.text, in_worker)
