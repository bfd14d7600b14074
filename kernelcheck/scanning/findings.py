"""From what was said of each program to the findings of the whole scan."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from kernelcheck.rules.images import judge_alternatives
from kernelcheck.scanning.programs import Outcome, Remark
from kernelcheck.support.names import readable_names
from kernelcheck.vocabulary.findings import Finding, Problem, Rule, Severity
from kernelcheck.vocabulary.modules import Module, Program
from kernelcheck.vocabulary.origins import Origin

_NO_GPU_CODE = Problem(
    Rule.UNSUPPORTED,
    Severity.UNCHECKED,
    "it holds no GPU kernels, so there was nothing to check",
    "if it is the host half of a TVM export (lib0.o), scan the archive, or name its devc file too",
)

_Placed = tuple[Origin, Remark]


def collect_findings(
    modules: Mapping[Origin, Module], outcomes: Sequence[Outcome], empty: Sequence[Origin]
) -> tuple[Finding, ...]:
    """Errors, then warnings, then what went unchecked. `empty` are inputs with nothing to check."""
    placed = [*_program_remarks(outcomes)]
    placed += [(origin, Remark(gap)) for origin, module in modules.items() for gap in module.gaps]
    placed += [(origin, Remark(_NO_GPU_CODE)) for origin in empty]
    readable = readable_names(r.problem.kernel for _, r in placed if r.problem.kernel)
    # Each of a library's fatbins can have the very same thing said of it.
    findings = [_finding(origin, remark, readable) for origin, remark in dict.fromkeys(placed)]
    return tuple(f for severity in Severity for f in findings if f.severity is severity)


def _program_remarks(outcomes: Sequence[Outcome]) -> Iterator[_Placed]:
    refusals: dict[tuple[Origin, str | None], list[tuple[Program, Problem]]] = defaultdict(list)
    for outcome in outcomes:
        origin, program = outcome.plan.origin, outcome.plan.program
        for remark in outcome.remarks:
            problem = remark.problem
            is_refusal = problem.rule is Rule.KERNEL_IMAGE and problem.severity is Severity.ERROR
            if program.is_optional and is_refusal:
                refusals[origin.binary, remark.device_name].append((program, problem))
            else:
                yield origin, remark
    totals = Counter(outcome.plan.origin.binary for outcome in outcomes)
    for (binary, device_name), refused in refusals.items():
        yield binary, Remark(judge_alternatives(refused, totals[binary]), device_name)


def _finding(origin: Origin, remark: Remark, readable: Mapping[str, str]) -> Finding:
    problem = remark.problem
    return Finding(
        rule=problem.rule,
        severity=problem.severity,
        device=remark.device_name,
        input=origin.input,
        member=origin.member,
        kernel=problem.kernel,
        readable_kernel=problem.kernel and readable[problem.kernel],
        kernel_id=remark.entry.id if remark.entry else None,
        used=problem.used,
        limit=problem.limit,
        axis=problem.axis,
        reason=problem.reason,
        remedy=problem.remedy,
        breakdown=problem.breakdown,
    )
