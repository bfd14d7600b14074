"""What becomes of one program on one device."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

from kernelcheck.compilers.images import default_architecture, measure_image
from kernelcheck.compilers.measurement import Measurement
from kernelcheck.rules.case import Case
from kernelcheck.rules.images import choose_image, unmeasurable
from kernelcheck.rules.kernels import check_kernel
from kernelcheck.vocabulary.architecture import Architecture
from kernelcheck.vocabulary.devices import Device, Extensions
from kernelcheck.vocabulary.findings import Problem, Rule, Severity
from kernelcheck.vocabulary.modules import Api, CodeKind, Image, Kernel, Program
from kernelcheck.vocabulary.usage import Usage

_Measure = Callable[[Image, Architecture | None, Extensions | None], Measurement]


@dataclass(frozen=True)
class MeasuredKernel:
    kernel: Kernel
    architecture: Architecture | None = None
    usage: Usage | None = None


@dataclass(frozen=True)
class Outcome:
    device_name: str | None
    kernels: tuple[MeasuredKernel, ...]
    problems: tuple[Problem, ...]


def examine_program(program: Program, devices: Sequence[Device]) -> list[Outcome]:
    """One outcome for each device or, with no devices, for each image."""
    measure = cache(measure_image)  # Devices often share an architecture.
    if not devices:
        return list(_list_images(program, measure))
    outcomes = [_judge(program, device, measure) for device in devices]
    if any(outcome.kernels for outcome in outcomes):
        return outcomes
    # No device could load it, but the report should still say what is inside.
    inside = tuple(kernel for listed in _list_images(program, measure) for kernel in listed.kernels)
    return [replace(outcome, kernels=inside) for outcome in outcomes]


def _judge(program: Program, device: Device, measure: _Measure) -> Outcome:
    choice = choose_image(program, device)
    problems = [choice.problem] if choice.problem else []
    limits = device.limits(program.api)
    if choice.image is None or limits is None:
        return Outcome(device.name, (), _attributed(problems, program))

    extensions = device.opencl.extensions if program.api is Api.OPENCL and device.opencl else None
    measurement = measure(choice.image, choice.architecture, extensions)
    kernels = _measured_kernels(program, choice.architecture, measurement)
    problems += _measuring_problems(measurement, kernels)
    for measured in kernels:
        if measured.usage is not None:
            case = Case(
                kernel=measured.kernel,
                usage=measured.usage,
                api=program.api,
                code_kind=choice.image.kind,
                architecture=choice.architecture,
                device_name=device.name,
                limits=limits,
            )
            problems += check_kernel(case)
    return Outcome(device.name, kernels, _attributed(problems, program))


def _list_images(program: Program, measure: _Measure) -> Iterator[Outcome]:
    compiled = {image.architecture for image in program.images if image.kind is CodeKind.CUBIN}
    for image in program.images:
        architecture = default_architecture(image)
        if image.kind is CodeKind.PTX and architecture in compiled:
            continue
        measurement = measure(image, architecture, None)
        if image.kind is CodeKind.OPAQUE:
            measurement = Measurement(problems=(unmeasurable(program.api),))
        kernels = _measured_kernels(program, architecture, measurement)
        # With no device nothing can fail, but a missing figure still needs its reason.
        problems = [
            replace(problem, severity=Severity.UNCHECKED)
            for problem in _measuring_problems(measurement, kernels)
        ]
        yield Outcome(None, kernels, _attributed(problems, program))


def _measured_kernels(
    program: Program, architecture: Architecture | None, measurement: Measurement
) -> tuple[MeasuredKernel, ...]:
    usages = {usage.kernel: usage for usage in measurement.usages}
    refused = {problem.kernel for problem in measurement.problems if problem.kernel}
    kernels = program.kernels or tuple(map(Kernel, sorted(usages.keys() | refused)))
    return tuple(MeasuredKernel(k, architecture, usages.get(k.name)) for k in kernels)


def _measuring_problems(
    measurement: Measurement, kernels: Sequence[MeasuredKernel]
) -> list[Problem]:
    """The compiler's own, and one for each kernel that is left unmeasured with no reason given."""
    problems = list(measurement.problems)
    if any(problem.kernel is None or problem.severity is Severity.ERROR for problem in problems):
        return problems
    return problems + [
        Problem(
            Rule.UNREADABLE,
            Severity.UNCHECKED,
            "the module lists this kernel, but its code does not define it",
            "build the module again",
            measured.kernel.name,
        )
        for measured in kernels
        if measured.usage is None
    ]


def _attributed(problems: Sequence[Problem], program: Program) -> tuple[Problem, ...]:
    """Name the kernels that a whole program's problem leaves unchecked, or its only kernel."""
    names = [kernel.name for kernel in program.kernels]
    attributed = []
    for problem in problems:
        is_for_each = len(names) == 1 or (names and problem.severity is Severity.UNCHECKED)
        if problem.kernel is None and is_for_each and problem.rule is not Rule.KERNEL_IMAGE:
            attributed += [replace(problem, kernel=name) for name in names]
        else:
            attributed.append(problem)
    return tuple(attributed)
