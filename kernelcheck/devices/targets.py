"""How to make one build that fits several devices."""

from collections.abc import Iterable, Sequence

from kernelcheck.vocabulary.api_traits import traits_of
from kernelcheck.vocabulary.apis import Api
from kernelcheck.vocabulary.comparisons import Target
from kernelcheck.vocabulary.devices import Device
from kernelcheck.vocabulary.errors import UsageError
from kernelcheck.vocabulary.limits import Limits

Options = dict[str, str | int | None]


def targets_for(devices: Sequence[Device]) -> list[Target]:
    """One for each API that they all have."""
    shared = (api for api in Api if all(device.limits(api) for device in devices))
    found = (traits_of(api).target_for([d.limits(api) for d in devices]) for api in shared)
    targets = [*filter(None, found)]
    if not targets:
        each = (f"{d.name} has {' and '.join(a.label for a in d.apis) or 'none'}" for d in devices)
        raise UsageError(
            f"no one build fits them, since they share no known API: {'; '.join(each)}"
        )
    return targets


def least(values: Iterable[int | None]) -> int | None:
    """Unknown if any is, since that one may be the least."""
    listed = list(values)
    return None if None in listed else min(value for value in listed if value is not None)


def shared_options(devices: Sequence[Limits], *thread_bounds: int) -> Options:
    # TVM has one bound for the total, and puts all of a simple block along x.
    widths = [limits.max_block[0] for limits in devices if limits.max_block]
    totals = [limits.max_threads_per_block for limits in devices]
    threads = least([*totals, *widths, *thread_bounds])
    return {
        "max_shared_memory_per_block": least(limits.shared_bytes_per_block for limits in devices),
        "max_threads_per_block": threads,
        "max_num_threads": threads,
    }


def known_target(
    api: Api, options: Options, notes: list[str], compiler: str = "", flags: Iterable[str] = ()
) -> Target:
    if unknown := [key for key, value in options.items() if value is None]:
        notes = [*notes, f"Left out, since not every profile has the limit: {', '.join(unknown)}."]
    known = {key: value for key, value in options.items() if value is not None}
    return Target(
        api=api,
        tvm_options=known,
        compiler=compiler,
        compiler_flags=tuple(flags),
        notes=tuple(notes),
    )
