"""`kernelcheck doctor`."""

import argparse

from kernelcheck.cli.common import Exit, add_format_option, show

SUMMARY = "show which compilers, extras and devices were found"


def configure(parser: argparse.ArgumentParser) -> None:
    add_format_option(parser)


def execute(options: argparse.Namespace) -> Exit:
    from kernelcheck.diagnosis.doctor import abilities
    from kernelcheck.reports.diagnoses import abilities_json, abilities_text

    found = abilities()
    show(abilities_json(found) if options.format == "json" else [abilities_text(found)])
    return Exit.FITS
