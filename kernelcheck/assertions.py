"""`kernelcheck.assert_fits`."""

import inspect
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from kernelcheck.devices.lookup import DeviceName
from kernelcheck.readers.inputs import Input
from kernelcheck.reports.scan_text import scan_text
from kernelcheck.scanning.api import scan
from kernelcheck.scanning.project.config import find_settings
from kernelcheck.vocabulary.errors import UsageError
from kernelcheck.vocabulary.scans import ScanReport, Verdict


def assert_fits(
    inputs: Input | Iterable[Input], devices: DeviceName | Iterable[DeviceName] = (), **options: Any
) -> ScanReport:
    """As `scan`, but unless all is checked and fits it raises `AssertionError` with the report.

    Unless `config` is given, it uses the settings nearest to the file that calls it, or else those
    nearest to the current folder.
    """
    __tracebackhide__ = True  # pytest then shows the caller's line.
    if "config" not in options:
        caller = Path(inspect.stack(context=0)[1].filename).absolute()
        options["config"] = find_settings(caller.parent) or True
    report = scan(inputs, devices, **options)
    if not report.devices:
        raise UsageError("assert_fits needs devices, as an argument or in the project's settings")
    if report.verdict is not Verdict.PASS:
        raise AssertionError(f"kernelcheck: {report.verdict}\n\n{scan_text(report)}")
    return report
