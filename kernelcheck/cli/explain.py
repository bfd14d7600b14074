"""`kernelcheck explain`."""

import argparse
import sys
from pathlib import Path

from kernelcheck.cli.common import (
    Exit,
    add_config_options,
    add_device_option,
    add_format_option,
    show,
    with_fleets,
)
from kernelcheck.vocabulary.errors import UsageError

SUMMARY = "say what the failures in a log mean, and what to run next"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "log", nargs="?", default="-", metavar="LOG", help="default: standard input"
    )
    parser.add_argument("--module", help="the file that failed, to scan for what the log hides")
    add_device_option(parser)
    add_config_options(parser)
    add_format_option(parser)


def execute(options: argparse.Namespace) -> Exit:
    from kernelcheck.diagnosis.api import explain
    from kernelcheck.reports.diagnoses import diagnoses_json, diagnoses_text

    if options.log == "-" and sys.stdin is None:
        raise UsageError("there is no standard input; name the log")
    log = sys.stdin.buffer.read() if options.log == "-" else Path(options.log)
    # The project's devices are for its builds. The log may be from any machine.
    devices = with_fleets(options, options.device) if options.device else []
    diagnoses = explain(log, module=options.module, devices=devices)
    show(diagnoses_json(diagnoses) if options.format == "json" else [diagnoses_text(diagnoses)])
    return Exit.FITS if diagnoses else Exit.INCOMPLETE
