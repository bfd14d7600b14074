"""`kernelcheck.assert_fits`."""

from collections.abc import Iterable
from typing import Any

from kernelcheck.devices.database import DeviceName
from kernelcheck.readers.inputs import Input
from kernelcheck.reports.scan_text import scan_text
from kernelcheck.scanning.api import scan
from kernelcheck.vocabulary.scans import ScanReport, Verdict


def assert_fits(
    inputs: Input | Iterable[Input], devices: DeviceName | Iterable[DeviceName] = (), **options: Any
) -> ScanReport:
    """As `scan`, but unless all is checked and fits it raises `AssertionError` with the report.

    Like the command, it looks for the project's settings unless `config` is given.
    """
    __tracebackhide__ = True  # pytest then shows the caller's line.
    report = scan(inputs, devices, **{"config": True, **options})
    if report.verdict is not Verdict.PASS:
        raise AssertionError(f"kernelcheck: {report.verdict}\n\n{scan_text(report)}")
    return report
