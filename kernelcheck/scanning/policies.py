"""Hold a scan to a project's budgets, and set aside what the project has waived."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import product
from pathlib import PurePath
from typing import NamedTuple

from kernelcheck.devices.database import shipped_name
from kernelcheck.devices.settings import split_settings
from kernelcheck.rules.budgets import check_budget
from kernelcheck.scanning.lines import located
from kernelcheck.scanning.programs import Outcome, Remark
from kernelcheck.scanning.selection import is_named
from kernelcheck.support.names import readable_names
from kernelcheck.vocabulary.findings import Finding
from kernelcheck.vocabulary.policies import Policy, Waiver


class Waived(NamedTuple):
    standing: tuple[Finding, ...]
    waived: tuple[Finding, ...]
    unused: tuple[Waiver, ...]


def add_budgets(outcomes: Sequence[Outcome], policy: Policy) -> None:
    if not policy.budgets:
        return
    readable = readable_names(e.kernel.name for outcome in outcomes for e in outcome.entries)
    for outcome in outcomes:
        outcome.remarks += list(_budget_remarks(outcome, policy, readable))


def _budget_remarks(
    outcome: Outcome, policy: Policy, readable: Mapping[str, str]
) -> Iterator[Remark]:
    for entry, budget in product(outcome.entries, policy.budgets):
        if entry.usage and is_named(budget.kernel, entry.kernel.name, readable[entry.kernel.name]):
            devices = [
                r.device for r in entry.headroom if _is_device(budget.device, r.device, policy)
            ]
            image = outcome.plan.program.images[0]
            problems = (located(p, image) for p in check_budget(entry.kernel, entry.usage, budget))
            yield from (Remark(each, device, entry) for each, device in product(problems, devices))


def waive(findings: Sequence[Finding], policy: Policy) -> Waived:
    standing, waived, used = [], [], set()
    for finding in findings:
        if matching := [each for each in policy.waivers if _covers(each, finding, policy)]:
            waived.append(replace(finding, waiver=matching[0].reason))
            used.update(matching)
        else:
            standing.append(finding)
    return Waived((*standing,), (*waived,), (*(w for w in policy.waivers if w not in used),))


def _covers(waiver: Waiver, finding: Finding, policy: Policy) -> bool:
    """A finding with no kernel, or no device, is wider than a waiver that names one."""
    kernel, device = finding.kernel, finding.device
    places = (PurePath(each) for each in (finding.input, finding.member) if each)
    return (
        waiver.rule is finding.rule
        and (
            waiver.kernel is None
            or bool(kernel and is_named(waiver.kernel, kernel, finding.readable_kernel))
        )
        and (waiver.device is None or bool(device and _is_device(waiver.device, device, policy)))
        and (waiver.input is None or any(_is_file(waiver.input, place) for place in places))
    )


def _is_file(pattern: str, path: PurePath) -> bool:
    return any(fnmatchcase("/".join(path.parts[n:]), pattern) for n in range(len(path.parts)))


def _is_device(pattern: str, name: str, policy: Policy) -> bool:
    """As the report names it, by a glob, as `--device` spells it, or by its fleet."""
    own = {name, name.partition(",")[0], PurePath(name).name}
    return any(
        fnmatchcase(each, wanted) or ("*" not in wanted and each == shipped_name(wanted))
        for wanted in (split_settings(m)[0] for m in policy.fleets.get(pattern, (pattern,)))
        for each in own
    )
