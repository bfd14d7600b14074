"""The start and the end that every kind of retuning has."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from kernelcheck.retuning.batch import Task, blamed_on
from kernelcheck.retuning.judging import Judge
from kernelcheck.retuning.proving.timing import Stopwatch, timing_device
from kernelcheck.retuning.repairer import Repairer, RepairOutcome
from kernelcheck.retuning.request import RetuneRequest
from kernelcheck.retuning.worker_messages import BuildTarget
from kernelcheck.retuning.workers import Workers, kept_running
from kernelcheck.vocabulary.apis import Api
from kernelcheck.vocabulary.errors import UsageError
from kernelcheck.vocabulary.findings import Finding
from kernelcheck.vocabulary.repairs import RetuneReport


@contextmanager
def started(request: RetuneRequest) -> Iterator[Workers]:
    with kept_running():
        workers = Workers(request.session)
        with blamed_on(UsageError, "TVM does not start"):
            workers.tvm.start()
        yield workers


def repairer_for(request: RetuneRequest, target: BuildTarget, workers: Workers) -> Repairer:
    devices = [device for device in request.devices if device.limits(target.api)]
    judge = Judge(request.input_name, target, devices, workers, request.budgets)
    if not request.measures:
        return Repairer(judge, request.seed)
    device = timing_device(request.devices, target.api)
    return Repairer(judge, request.seed, Stopwatch(device, target, workers))


def unrepaired(tasks: Sequence[Task], outcomes: Sequence[RepairOutcome]) -> list[str]:
    return [task.name for task, outcome in zip(tasks, outcomes, strict=True) if not outcome.repair]


def report_of(
    request: RetuneRequest,
    api: Api,
    outcomes: Iterable[RepairOutcome],
    unchanged: Iterable[str] = (),
    warnings: Iterable[Finding] = (),
) -> RetuneReport:
    return RetuneReport(
        output=str(request.output) if request.output else None,
        api=api,
        devices=tuple(device.name for device in request.devices),
        repairs=tuple(outcome.repair for outcome in outcomes if outcome.repair),
        unchanged=tuple(unchanged),
        warnings=tuple(warnings),
    )
