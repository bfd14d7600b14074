"""What becomes of one program on one device."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from kernelcheck.compilers.images import default_architecture, measure_image
from kernelcheck.compilers.measurement import Measurement
from kernelcheck.rules.case import Case
from kernelcheck.rules.headroom import headroom
from kernelcheck.rules.images import choose_image, unmeasurable
from kernelcheck.rules.kernels import check_kernel
from kernelcheck.scanning.selection import Selection
from kernelcheck.vocabulary.architecture import Architecture
from kernelcheck.vocabulary.devices import Device
from kernelcheck.vocabulary.findings import Problem, Rule, Severity
from kernelcheck.vocabulary.modules import Api, CodeKind, Kernel, Program
from kernelcheck.vocabulary.scans import Headroom
from kernelcheck.vocabulary.usage import Usage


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
    headroom: Mapping[str, Headroom] = field(default_factory=dict)
    is_loaded: bool = False


def examine_program(
    program: Program, devices: Sequence[Device], selection: Selection
) -> list[Outcome]:
    """One outcome for each device or, with no devices, for each image."""
    if program.kernels and not selection.apply(program.kernels):
        return []
    examiner = _Examiner(program, selection)
    if not devices:
        return list(examiner.list_images())
    outcomes = [examiner.judge(device) for device in devices]
    if any(outcome.is_loaded for outcome in outcomes):
        return outcomes
    # No device could load it, but the report should still say what is inside.
    inside = tuple(kernel for listed in examiner.list_images() for kernel in listed.kernels)
    return [replace(outcome, kernels=inside) for outcome in outcomes]


class _Examiner:
    def __init__(self, program: Program, selection: Selection) -> None:
        self._program = program
        self._selection = selection
        self._measure = cache(measure_image)  # Devices often share an architecture.

    def judge(self, device: Device) -> Outcome:
        api = self._program.api
        choice = choose_image(self._program, device)
        problems = [choice.problem] if choice.problem else []
        limits = device.limits(api)
        if choice.image is None or limits is None:
            return Outcome(device.name, (), self._attributed(problems))

        extensions = device.opencl.extensions if api is Api.OPENCL and device.opencl else None
        measurement = self._selected(self._measure(choice.image, choice.architecture, extensions))
        kernels = self._kernels(choice.architecture, measurement)
        problems += _measuring_problems(measurement, kernels)
        refused = {(p.rule, p.kernel) for p in problems if p.severity is Severity.ERROR}
        room = {}
        for measured in kernels:
            name = measured.kernel.name
            case = Case(
                kernel=measured.kernel,
                # Code that could not be measured can still be launched too large.
                usage=measured.usage or Usage(name, 0),
                api=api,
                code_kind=choice.image.kind,
                architecture=choice.architecture,
                device_name=device.name,
                limits=limits,
            )
            found = check_kernel(case)
            problems += [p for p in found if refused.isdisjoint({(p.rule, name), (p.rule, None)})]
            if measured.usage:
                room[name] = headroom(case)
        return Outcome(device.name, kernels, self._attributed(problems), room, is_loaded=True)

    def list_images(self) -> Iterator[Outcome]:
        images = self._program.images
        compiled = {image.architecture for image in images if image.kind is CodeKind.CUBIN}
        for image in images:
            architecture = default_architecture(image)
            if image.kind is CodeKind.PTX and architecture in compiled:
                continue
            measurement = self._selected(self._measure(image, architecture, None))
            if image.kind is CodeKind.OPAQUE:
                measurement = Measurement(problems=(unmeasurable(self._program.api),))
            kernels = self._kernels(architecture, measurement)
            # With no device nothing can fail, but a missing figure still needs its reason.
            problems = [
                replace(problem, severity=Severity.UNCHECKED)
                for problem in _measuring_problems(measurement, kernels)
            ]
            yield Outcome(None, kernels, self._attributed(problems))

    def _selected(self, measurement: Measurement) -> Measurement:
        problems = (
            p for p in measurement.problems if not p.kernel or self._selection.includes(p.kernel)
        )
        return replace(measurement, problems=tuple(problems))

    def _kernels(
        self, architecture: Architecture | None, measurement: Measurement
    ) -> tuple[MeasuredKernel, ...]:
        usages = {usage.kernel: usage for usage in measurement.usages}
        refused = {problem.kernel for problem in measurement.problems if problem.kernel}
        kernels = self._program.kernels or map(Kernel, sorted(usages.keys() | refused))
        selected = self._selection.apply(kernels)
        return tuple(MeasuredKernel(k, architecture, usages.get(k.name)) for k in selected)

    def _attributed(self, problems: Sequence[Problem]) -> tuple[Problem, ...]:
        """Name the kernels that a whole program's problem leaves unchecked, or its only kernel."""
        kernels = self._program.kernels
        attributed = []
        for problem in problems:
            is_for_each = len(kernels) == 1 or (kernels and problem.severity is Severity.UNCHECKED)
            if problem.kernel is None and is_for_each and problem.rule is not Rule.KERNEL_IMAGE:
                attributed += [
                    replace(problem, kernel=k.name) for k in self._selection.apply(kernels)
                ]
            else:
                attributed.append(problem)
        return tuple(attributed)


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
            "the module lists this kernel, but no compiled code defines it",
            "build the module again",
            measured.kernel.name,
        )
        for measured in kernels
        if measured.usage is None and all(p.kernel != measured.kernel.name for p in problems)
    ]
