"""Settle many functions at once, each apart from the others, and remember the outcomes."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from typing import NamedTuple

import msgspec

from kernelcheck.compilers.measurers import measurer_for
from kernelcheck.retuning.repairer import Repairer, RepairOutcome
from kernelcheck.support.cache import PassingCache, code_version, key_of
from kernelcheck.support.threads import as_finished, thread_count
from kernelcheck.support.worker import UnexplainedError, WorkerError
from kernelcheck.vocabulary.apis import Api
from kernelcheck.vocabulary.errors import KernelcheckError, RepairError
from kernelcheck.vocabulary.images import CodeKind

Progress = Callable[[int, int], None]

_DECIDING_PACKAGES = ("retuning", "scanning", "rules", "drivers")
_FAILURES_SHOWN = 3


class Task(NamedTuple):
    name: str
    content: str
    """All that tells it from another task."""
    work: Callable[[], RepairOutcome]


def settle_all(
    tasks: Sequence[Task], repairer: Repairer, progress: Progress | None
) -> list[RepairOutcome]:
    """One that fails or crashes stops no other, so that a second run has only it left to do."""
    cache, terms = repairer.judge.workers.session.cache, terms_of(repairer)

    errors: list[Exception] = []

    def settle(task: Task) -> RepairOutcome | str:
        key = key_of(terms, task.name, contents=[task.content.encode()])
        if (stored := cache.load(key, RepairOutcome)) is not None:
            return stored
        try:
            outcome = task.work()
        except (RepairError, WorkerError) as error:
            errors.append(error)
            return f"{task.name} was not repaired: {error}"
        cache.store(key, outcome)
        return outcome

    report, results = progress or (lambda *_: None), {}
    report(0, len(tasks))
    # A time is worth little if a compiler is running beside the kernel.
    threads = 1 if repairer.stopwatch else thread_count()
    for number, result in as_finished(settle, tasks, [len(t.content) for t in tasks], threads):
        results[number] = result
        report(len(results), len(tasks))
    ordered = [results[number] for number in range(len(tasks))]
    if failures := [each for each in ordered if isinstance(each, str)]:
        remembered = 0 if isinstance(cache, PassingCache) else len(tasks)
        cause = max(errors, key=lambda each: isinstance(each, UnexplainedError))
        raise RepairError(_summary(failures, remembered)) from cause
    return [each for each in ordered if isinstance(each, RepairOutcome)]


def terms_of(repairer: Repairer) -> object:
    """All that an outcome depends on, apart from its input."""
    judge = repairer.judge
    kind = CodeKind.SOURCE if judge.target.api is Api.OPENCL else CodeKind.TVM_CUDA_SOURCE
    timed_on = repairer.stopwatch and repairer.stopwatch.device
    settings = (
        judge.input_name,
        judge.target,
        judge.devices,
        judge.budgets,
        repairer.seed,
        timed_on,
    )
    return (
        msgspec.json.encode(settings, order="deterministic"),
        code_version(*_DECIDING_PACKAGES),
        version("apache-tvm"),
        measurer_for(judge.target.api, kind).versions(judge.workers.session, False),
    )


def _summary(failures: list[str], remembered: int) -> str:
    parts = failures[:_FAILURES_SHOWN]
    if len(failures) > len(parts):
        parts.append(f"nor were {len(failures) - len(parts):,} more")
    if remembered > len(failures):
        parts.append(f"the work on the other {remembered - len(failures):,} is kept in the cache")
    return "\n".join(parts)


@contextmanager
def blamed_on(kind: type[KernelcheckError], subject: str) -> Iterator[None]:
    """Say which step failed, since a worker's error only gives a cause."""
    try:
        yield
    except WorkerError as error:
        raise kind(f"{subject}: {error}") from error
