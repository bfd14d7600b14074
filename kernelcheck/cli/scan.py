"""`kernelcheck scan`."""

import argparse
from pathlib import Path

from kernelcheck.cli.common import Exit, add_device_option, add_format_option, show, wants_colour
from kernelcheck.reports.json_documents import scan_json
from kernelcheck.reports.scan_text import scan_text
from kernelcheck.scanning.api import scan
from kernelcheck.support.files import check_output, staged
from kernelcheck.vocabulary.scans import Verdict

SUMMARY = "say whether a built module's kernels fit each device"

_EXITS = {Verdict.PASS: Exit.FITS, Verdict.FAIL: Exit.FAILS, Verdict.INCOMPLETE: Exit.INCOMPLETE}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a built module, or GPU code")
    purpose = parser.add_mutually_exclusive_group()
    add_device_option(purpose)
    purpose.add_argument("--list", action="store_true", help="list the kernels and judge nothing")
    add_format_option(parser)
    parser.add_argument("--output", type=Path, metavar="FILE", help="write the report to FILE")
    parser.add_argument("--strict", action="store_true", help="fail on a warning too")


def execute(options: argparse.Namespace) -> Exit:
    if options.output:
        check_output(options.output, map(Path, [*options.paths, *options.device]))
    report = scan(options.paths, options.device, strict=options.strict)
    if options.format == "json":
        text = scan_json(report, options.list)
    else:
        text = scan_text(report, wants_colour() and not options.output, options.list)
    if options.output:
        with staged(options.output) as draft:
            draft.write_text(text, encoding="utf-8")
    else:
        show(text)
    return Exit.FITS if options.list else _EXITS[report.verdict]
