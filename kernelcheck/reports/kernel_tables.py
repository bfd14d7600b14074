"""Kernels as rows. The name comes last, since generated names run to hundreds of characters."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from kernelcheck.reports.terminal import counted, printable, table
from kernelcheck.support.names import readable_names
from kernelcheck.vocabulary.apis import Api
from kernelcheck.vocabulary.launches import describe_sizes
from kernelcheck.vocabulary.origins import describe_place
from kernelcheck.vocabulary.scans import (
    DRIVER,
    Fit,
    Headroom,
    KernelReport,
    LaunchReport,
    ScanReport,
)

USAGE_HEADERS = (
    "code",
    "shared B",
    "registers",
    "private B",
    "grid",
    "block",
    "dynamic B",
    "kernel",
)

_MATRIX_WORDS = {Fit.FAILS: "FAILS", Fit.ABSENT: "-"}


def kernel_tables(kernels: Sequence[KernelReport], readable: Mapping[str, str]) -> Iterator[str]:
    by_input: dict[str, list[list[str]]] = defaultdict(list)
    for kernel in kernels:
        place = describe_place(kernel.input, kernel.member)
        by_input[place] += usage_rows(kernel, readable[kernel.name])
    for name, rows in by_input.items():
        yield f"{printable(name)}\n" + table(rows, ["left", *["right"] * 6, "left"], USAGE_HEADERS)


def kernel_summary(kernels: Sequence[KernelReport]) -> str:
    files = {(kernel.input, kernel.member) for kernel in kernels}
    place = describe_place(*files.pop()) if len(files) == 1 else counted(len(files), "file")
    shared_bytes = max(kernel.static_shared_bytes or 0 for kernel in kernels)
    registers = max(kernel.registers or 0 for kernel in kernels)
    return (
        f"{counted(len(kernels), 'kernel')} in {printable(place)}; --all lists them\n"
        f"The most that any has: {shared_bytes:,} B of static shared memory"
        + (f", {registers} registers" if registers else "")
    )


def usage_rows(kernel: KernelReport, name: str) -> list[list[str]]:
    live = "live" if kernel.compiler == DRIVER else None
    code = " ".join(filter(None, [kernel.api.label, kernel.architecture, live]))
    usage = [*map(_figure, (kernel.static_shared_bytes, kernel.registers, kernel.private_bytes))]
    launches = [*map(_launch_cells, kernel.launches)] or [["-"] * 3]
    return [[code, *usage, *launch, name] for launch in launches]


def _launch_cells(launch: LaunchReport) -> list[str]:
    dynamic = _figure(launch.dynamic_shared_bytes, absent="?")
    return [describe_sizes(launch.grid), describe_sizes(launch.block), dynamic]


def headroom_tables(kernels: Sequence[KernelReport], readable: Mapping[str, str]) -> Iterator[str]:
    by_device = defaultdict(list)
    for kernel in filter(_has_something_to_say, kernels):
        for headroom in kernel.headroom:
            by_device[describe_place(kernel.input, kernel.member), headroom.device].append(
                [*_headroom_cells(headroom), readable[kernel.name]]
            )
    for (name, device), rows in by_device.items():
        headers = ["launches with up to", "and dynamic B", "occupancy", "limited by", "kernel"]
        title = printable(f"Headroom of {name} on {device}")
        yield f"{title}\n" + table(rows, ["right", "right", "right", "left", "left"], headers)


def _has_something_to_say(kernel: KernelReport) -> bool:
    """Without registers there is no occupancy, so only a size that is left open earns it a row."""
    open_sizes = [None in (*each.block, each.dynamic_shared_bytes) for each in kernel.launches]
    has_occupancy = kernel.api is Api.CUDA and kernel.registers is not None
    return has_occupancy or not open_sizes or any(open_sizes)


def _headroom_cells(headroom: Headroom) -> list[str]:
    threads, occupancy = headroom.max_threads_per_block, headroom.occupancy
    return [
        "-" if threads is None else f"{threads:,} threads",
        _figure(headroom.max_dynamic_shared_bytes),
        f"{occupancy.active_warps / occupancy.max_warps:.0%}" if occupancy else "-",
        ", ".join(occupancy.limited_by) if occupancy else "-",
    ]


def _figure(value: int | None, absent: str = "-") -> str:
    return absent if value is None else f"{value:,}"


def matrix_tables(report: ScanReport, most_rows: int | None) -> Iterator[str]:
    """With `most_rows`, those that neither fail nor go unchecked are only counted."""
    rows = list(report.matrix)
    if most_rows is not None:
        troubled = [row for row in rows if {*row.fits} & {Fit.FAILS, Fit.UNCHECKED}]
        fitting = counted(len(rows) - len(troubled), "kernel")
        hidden = f", and {len(troubled) - most_rows:,} more do not" * (len(troubled) > most_rows)
        yield f"{fitting} fit wherever they load{hidden}; --all shows them"
        rows = troubled[:most_rows]
    readable = readable_names(row.name for row in rows)
    by_place = defaultdict(list)
    for row in rows:
        cells = [_MATRIX_WORDS.get(fit, fit) for fit in row.fits]
        by_place[describe_place(row.input, row.member)].append([*cells, readable[row.name]])
    headers = [*(printable(device.name) for device in report.devices), "kernel"]
    for place, cells_by_row in by_place.items():
        title = printable(f"Where the kernels of {place} fit")
        yield f"{title}\n" + table(cells_by_row, ["left"] * len(headers), headers)
