"""`kernelcheck scan`."""

import argparse
import re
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
    parser.add_argument("--kernel", metavar="GLOB", help="scan only the kernels that match")
    sizes = parser.add_argument_group("launch sizes, used where the input does not fix them")
    sizes.add_argument(
        "--block", type=_sizes, metavar="X[,Y,Z]", help="threads in a block or work-group"
    )
    sizes.add_argument("--grid", type=_sizes, metavar="X[,Y,Z]", help="blocks or work-groups")
    sizes.add_argument(
        "--dynamic-shared",
        type=_bytes,
        metavar="BYTES",
        help="for OpenCL, all __local arguments together",
    )


def _sizes(text: str) -> list[int]:
    parts = re.split(r"\s*[,x]\s*", text.strip())
    # 1,024 could be one number or two, and a guess could pass a launch that fails.
    if not all(re.fullmatch(r"[1-9][0-9]{0,18}", part) for part in parts) or len(parts) > 3:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not one to three sizes, such as 1024 or 32,8"
        )
    return [int(part) for part in parts]


def _bytes(text: str) -> int:
    try:
        return int(text, 0)
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a number of bytes, such as 49152"
        ) from None


def execute(options: argparse.Namespace) -> Exit:
    if options.output:
        check_output(options.output, map(Path, [*options.paths, *options.device]))
    report = scan(
        options.paths,
        options.device,
        strict=options.strict,
        kernel=options.kernel,
        grid=options.grid,
        block=options.block,
        dynamic_shared_bytes=options.dynamic_shared,
    )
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
