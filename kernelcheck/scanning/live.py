"""Build each program on this machine's device, and take its driver's word over ours."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from kernelcheck.compilers import batch
from kernelcheck.compilers.cuda.refusals import parse_driver_refusal
from kernelcheck.compilers.includes import includes_anything, own_headers
from kernelcheck.compilers.jobs import Job
from kernelcheck.compilers.measurement import Measurement, compilation_error, unmeasured
from kernelcheck.drivers.access import DriverWorker
from kernelcheck.readers.nvidia import ptx
from kernelcheck.readers.nvidia.cubin import UNLINKED
from kernelcheck.scanning.plans import Plan, Step
from kernelcheck.scanning.programs import measurement_of, with_provenance
from kernelcheck.scanning.request import Request
from kernelcheck.support.cache import key_of
from kernelcheck.support.processes import PROCESSES
from kernelcheck.support.worker import WorkerError
from kernelcheck.vocabulary.answers import DriverBuild
from kernelcheck.vocabulary.findings import Problem, Rule, Severity
from kernelcheck.vocabulary.modules import Api, CodeKind, Image
from kernelcheck.vocabulary.usage import Usage

# What a build that succeeds has disproved, or answered.
_SETTLED_BY_A_BUILD = (Rule.COMPILATION, Rule.EXTENSION, Rule.UNSUPPORTED)
_ERROR_LINE = re.compile(r"^.*\b(?:error|fatal)\b.*", re.IGNORECASE | re.MULTILINE)
_NO_HEADER = re.compile(r"file not found|open source file|INVALID_BUILD_OPTIONS")
_PTX_TOO_NEW = "unsupported toolchain"


def settle(
    plans: Sequence[Plan], compiled: Mapping[Job, Measurement], request: Request
) -> list[Plan]:
    with PROCESSES, DriverWorker() as worker:

        def settled(step: Step, api: Api) -> Step:
            image = step.choice.image
            if step.device is None or image is None or api not in step.device.local_numbers:
                return step
            ours = measurement_of(step, compiled)
            if (given := _driver_input(step, image, ours, request)) is None:
                return step
            number, seconds = step.device.local_numbers[api], request.session.time_limit_seconds
            try:
                built = worker.build(api, number, *given, seconds)
            except WorkerError as error:
                return step._replace(settled=_with_no_answer(ours, str(error)))
            theirs = (
                _refused(ours, built.refusal, image) if built.refusal else _built(ours, built, api)
            )
            return step._replace(settled=with_provenance(theirs, image.provenance))

        return [p._replace(steps=tuple(settled(s, p.program.api) for s in p.steps)) for p in plans]


def _driver_input(
    step: Step, image: Image, ours: Measurement, request: Request
) -> tuple[bytes, list[str]] | None:
    """None where there is nothing whole to give it, which `ours` already explains."""
    job = step.job
    if job is None:
        return None if image.caveat else (image.code, [usage.kernel for usage in image.usages])
    if job.kind is CodeKind.OPENCL_SOURCE:
        given = job.preprocessing
        # A driver's compiler cannot be kept from this machine's files.
        if not given.may_read_any_file and includes_anything(job.text):
            return None
        # A driver may cache a build under its text alone, and miss a changed header.
        headers = key_of(contents=(each.contents for each in own_headers(job.text, given) if each))
        source = f"// {headers}\n{given.directives}#line 1\n{job.text}"
        return source.encode(), given.search_path
    if UNLINKED in ours.problems:
        return None
    text = job.text if job.kind is CodeKind.PTX else batch.measure(job, request.session).ptx
    return (text.encode(), ptx.kernel_names(text)) if text else None


def _built(ours: Measurement, built: DriverBuild, api: Api) -> Measurement:
    known = {usage.kernel: usage for usage in ours.usages}
    usages = tuple(
        known.get(kernel.name, Usage(kernel.name, 0))._replace(
            static_shared_bytes=kernel.static_shared_bytes,
            registers=kernel.registers,
            private_bytes=kernel.private_bytes,
            private_array_bytes=None,
            driver_max_threads=kernel.max_threads,
        )
        for kernel in built.kernels
    )
    # CUDA source loses the kernels that it cannot compile before the driver sees it.
    names = {usage.kernel for usage in usages}
    problems = tuple(
        problem
        for problem in ours.problems
        if problem.rule not in _SETTLED_BY_A_BUILD
        or (api is Api.CUDA and problem.kernel and problem.kernel not in names)
    )
    return Measurement(usages, problems, compiler=f"the device's {api.label} driver")


def _refused(ours: Measurement, log: str, image: Image) -> Measurement:
    if _PTX_TOO_NEW in log and image.kind is not CodeKind.PTX:
        return _with_no_answer(ours, "the PTX that the NVRTC here makes is too new for it")
    first_error = _ERROR_LINE.search(log)
    said = " ".join(log[first_error.start() if first_error else 0 :].split())[:200]
    if _NO_HEADER.search(log):
        return _with_no_answer(ours, said)
    if not (problems := parse_driver_refusal(log)):
        is_unloadable = image.kind is CodeKind.CUBIN or _PTX_TOO_NEW in log
        remedy = "rebuild it for this device, with a toolkit no newer than the driver"
        problems = [
            Problem(Rule.KERNEL_IMAGE, Severity.ERROR, f"the driver refuses it: {said}", remedy)
            if is_unloadable
            else compilation_error(f"the driver says: {said}")
        ]
    rules = {problem.rule for problem in problems}
    # Where both refuse it, ours names the kernel and quotes the line.
    if any(
        p.severity is Severity.ERROR and p.rule in {*rules, Rule.EXTENSION} for p in ours.problems
    ):
        return ours
    return replace(ours, problems=(*ours.problems, *problems))


def _with_no_answer(ours: Measurement, cause: str) -> Measurement:
    gap = unmeasured(f"the device's driver gave no figures: {cause}", "scan it without --live")
    return replace(ours, problems=(*ours.problems, *gap.problems))
