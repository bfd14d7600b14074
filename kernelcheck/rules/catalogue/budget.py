"""Limits that a project sets itself, to keep room below the hardware's."""

from collections.abc import Iterator

from kernelcheck.rules.specs import RuleSpec
from kernelcheck.vocabulary.apis import Api
from kernelcheck.vocabulary.findings import Contribution, Problem, Rule, Severity, describe_excess
from kernelcheck.vocabulary.modules import Kernel
from kernelcheck.vocabulary.policies import KernelBudget
from kernelcheck.vocabulary.usage import Usage


def check_budget(kernel: Kernel, usage: Usage, api: Api, budget: KernelBudget) -> Iterator[Problem]:
    parts = _shared_parts(kernel, usage, api)
    threads = max((each.least_threads for each in kernel.launches), default=None)
    for key, what, used in (
        ("shared_bytes", "shared memory", sum(each.size_bytes for each in parts)),
        ("threads_per_block", "threads per block", threads),
        ("registers", "registers", usage.registers),
        ("private_bytes", "private memory", usage.private_bytes),
    ):
        limit = getattr(budget, key)
        if used is None or limit is None or used <= limit:
            continue
        yield Problem(
            Rule.BUDGET,
            Severity.ERROR,
            describe_excess(used, limit, what)
            if key.endswith("bytes")
            else f"needs {used:,} {what}, limit {limit:,} ({used - limit:,} over)",
            f"use less, or raise {key} in the project's budgets",
            kernel.name,
            used=used,
            limit=limit,
            breakdown=parts if key == "shared_bytes" else (),
            needed=key,
        )


def _shared_parts(kernel: Kernel, usage: Usage, api: Api) -> tuple[Contribution, ...]:
    """For OpenCL source, the least that any compiler allocates: an estimate may not fail."""
    parts = [Contribution(each.name, each.kept_bytes, each.type_name) for each in usage.buffers]
    is_estimate = api is Api.OPENCL and usage.driver_max_threads is None
    if not is_estimate and sum(each.size_bytes for each in parts) != usage.static_shared_bytes:
        parts = [Contribution("static", usage.static_shared_bytes)]
    if usage.takes_dynamic_shared:
        dynamic_bytes = max((each.least_dynamic_bytes for each in kernel.launches), default=0)
        parts.append(Contribution("dynamic, given at launch", dynamic_bytes))
    return tuple(sorted((p for p in parts if p.size_bytes), key=lambda part: -part.size_bytes))


SPEC = RuleSpec(
    summary="The kernel passes a budget in the project's settings",
    is_of_a_schedule=True,
)
