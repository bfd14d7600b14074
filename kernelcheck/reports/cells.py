"""The kernel-by-device matrix, with what is behind each cell."""

from collections import defaultdict
from dataclasses import dataclass

from kernelcheck.support.names import readable_names
from kernelcheck.vocabulary.findings import Finding
from kernelcheck.vocabulary.origins import describe_place
from kernelcheck.vocabulary.scans import Fit, KernelReport, MatrixRow, ScanReport


@dataclass(frozen=True)
class Cell:
    device: str
    fit: Fit
    kernel: KernelReport | None
    findings: tuple[Finding, ...]
    """Waived ones too. Those of a whole module are in no cell."""


@dataclass(frozen=True)
class Row:
    name: str
    """Demangled."""
    place: str
    cells: tuple[Cell, ...]

    @property
    def rank(self) -> int:
        """0 for one that fails somewhere."""
        return min(cell.fit.rank for cell in self.cells)


def rows_of(report: ScanReport) -> list[Row]:
    """Failures first."""
    kernels = {each.id: each for each in report.kernels}
    readable = readable_names(each.name for each in report.matrix)
    by_kernel = defaultdict(list)
    for each in (*report.findings, *report.waived):
        by_kernel[each.input, each.member, each.kernel].append(each)

    def cell(row: MatrixRow, device: str, fit: Fit, kernel_id: str | None) -> Cell:
        findings = (
            each
            for each in by_kernel[row.input, row.member, row.name]
            if each.device in (None, device) and kernel_id in (None, each.kernel_id or kernel_id)
        )
        return Cell(device, fit, kernels.get(kernel_id or ""), tuple(findings))

    def row_of(row: MatrixRow) -> Row:
        columns = zip(report.devices, row.fits, row.kernel_ids, strict=True)
        cells = tuple(cell(row, device.name, fit, kernel_id) for device, fit, kernel_id in columns)
        return Row(readable[row.name], describe_place(row.input, row.member), cells)

    return sorted(map(row_of, report.matrix), key=lambda row: row.rank)
