"""Limits side by side, and what follows from their differences."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from kernelcheck.vocabulary.comparisons import Comparison, Figure, LimitRow, describe_bytes
from kernelcheck.vocabulary.devices import Device
from kernelcheck.vocabulary.modules import Api

_ALL = (Api.CUDA, Api.OPENCL, Api.HIP)


@dataclass(frozen=True)
class _Limit:
    key: str
    label: str
    what: str
    """Follows "a kernel with", around the amount."""
    apis: tuple[Api, ...] = _ALL
    read: Callable[[Any], Figure | None] | None = None


def _axes(key: str, word: str, apis: tuple[Api, ...]) -> Iterator[_Limit]:
    for index, axis in enumerate("xyz"):

        def read(limits: Any, index: int = index) -> int | None:
            extent = getattr(limits, key)
            return int(extent[index]) if extent else None

        yield _Limit(f"{key}_{axis}", f"{word} {axis}", f"a {word} of {{}} in {axis}", apis, read)


def _extension(name: str, word: str) -> _Limit:
    what = f"`{word}` arithmetic"
    return _Limit(name, word, what, (Api.OPENCL,), lambda limits: limits.extensions.flags.get(name))


_CUDA, _OPENCL = (Api.CUDA,), (Api.OPENCL,)
_LIMITS = (
    _Limit(
        "architecture",
        "architecture",
        "",
        (Api.CUDA, Api.HIP),
        lambda s: s.architecture and str(s.architecture),
    ),
    _Limit("shared_bytes_per_block", "static shared", "{} of static shared memory", _CUDA),
    _Limit("optin_shared_bytes_per_block", "shared, opt-in", "{} of shared memory", _CUDA),
    _Limit("shared_bytes_per_block", "local memory", "{} of local memory", _OPENCL),
    _Limit("shared_bytes_per_block", "shared memory", "{} of shared memory", (Api.HIP,)),
    _Limit("max_threads_per_block", "threads per block", "{} threads per block"),
    _Limit(
        "max_required_threads_per_block",
        "with a fixed size",
        "{} threads and `reqd_work_group_size`",
        _OPENCL,
        lambda limits: limits.max_required_threads_per_block or limits.max_threads_per_block,
    ),
    *_axes("max_block", "block", _ALL),
    *_axes("max_grid", "grid", (Api.CUDA, Api.HIP)),
    _Limit("registers_per_block", "block's registers", "{} registers per block", _CUDA),
    _Limit("registers_per_thread", "thread's registers", "{} registers per thread", _CUDA),
    _Limit("private_bytes_per_thread", "private memory", "{} of stack", (Api.CUDA, Api.HIP)),
    _Limit("constant_bytes", "constant memory", "{} of constant memory", (Api.CUDA, Api.OPENCL)),
    _Limit("parameter_bytes", "parameters", "{} of parameters", (Api.CUDA, Api.OPENCL)),
    _extension("cl_khr_fp16", "half"),
    _extension("cl_khr_fp64", "double"),
)


def compare(devices: Sequence[Device]) -> Comparison:
    """The rows that differ come first."""
    apis = [api for api in _ALL if any(device.limits(api) for device in devices)]
    rows = [
        (_row(api, each, devices), each) for api in apis for each in _LIMITS if api in each.apis
    ]
    if not any(d.opencl and d.opencl.max_required_threads_per_block for d in devices):
        rows = [(row, limit) for row, limit in rows if row.key != "max_required_threads_per_block"]
    consequences = [text for api in apis for text in _of_an_api(api, devices)]
    consequences += [text for row, limit in rows for text in _of_a_limit(row, limit, devices)]
    ordered = sorted((row for row, _ in rows), key=lambda row: not row.differs)
    return Comparison(tuple(devices), tuple(ordered), tuple(consequences))


def _row(api: Api, limit: _Limit, devices: Sequence[Device]) -> LimitRow:
    values = {
        device.name: limit.read(limits) if limit.read else getattr(limits, limit.key)
        for device in devices
        if (limits := device.limits(api))
    }
    ordered = {value for value in values.values() if isinstance(value, int)}
    return LimitRow(
        api=api,
        key=limit.key,
        label=limit.label,
        is_bytes="bytes" in limit.key,
        values=values,
        tightest=tuple(n for n in values if len(ordered) > 1 and values[n] == min(ordered)),
    )


def _of_an_api(api: Api, devices: Sequence[Device]) -> Iterator[str]:
    having = [device.name for device in devices if device.limits(api)]
    if lacking := [device.name for device in devices if device.lacks(api)]:
        yield f"{api.label} code {_runs_on(having, lacking)}."
    if inferred := [d.name for d in devices if (limits := d.limits(api)) and limits.inferred]:
        names = _listed(inferred, "and")
        yield f"The {api.label} limits of {names} are inferred from related devices."
    if silent := [d.name for d in devices if not d.limits(api) and not d.lacks(api)]:
        yield f"{api.label} code cannot be checked for {_listed(silent, 'or')}: no known limits."


def _of_a_limit(row: LimitRow, limit: _Limit, devices: Sequence[Device]) -> Iterator[str]:
    if len({value for value in row.values.values() if isinstance(value, str)}) > 1:
        yield (
            f"{row.api.label} machine code for one architecture may not load on another; "
            "`kernelcheck devices target` gives the flags for them all."
        )
    known = {name: value for name, value in row.values.items() if isinstance(value, int)}
    subject = "An OpenCL" if row.api is Api.OPENCL else f"A {row.api.label}"
    for low, high in pairwise(sorted(set(known.values()))):
        what = limit.what.format(_range(low, high, row.is_bytes))
        fitting = [name for name, value in known.items() if value >= high]
        others = [name for name in known if name not in fitting]
        if not (
            row.key.startswith("max_block") and _too_many_threads(low, row.api, others, devices)
        ):
            yield f"{subject} kernel with {what} {_runs_on(fitting, others)}."


def _too_many_threads(side: int, api: Api, names: list[str], devices: Sequence[Device]) -> bool:
    """Then it has been said already that they refuse a block with a longer side."""
    limits = (device.limits(api) for device in devices if device.name in names)
    return all(
        each and each.max_threads_per_block and each.max_threads_per_block <= side
        for each in limits
    )


def _range(low: int, high: int, is_bytes: bool) -> str:
    if not is_bytes:
        return f"{low + 1:,} to {high:,}"
    start, end = describe_bytes(low), describe_bytes(high)
    return f"{start.removesuffix(' ' + end.split()[1])} to {end}"


def _runs_on(fitting: list[str], others: list[str]) -> str:
    return f"runs on {_listed(fitting, 'and')} but not on {_listed(others, 'or')}"


def _listed(names: list[str], conjunction: str) -> str:
    return f" {conjunction} ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
