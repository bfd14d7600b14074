"""`kernelcheck schema`."""

import argparse

from kernelcheck.cli.common import Exit, show

SUMMARY = "print the JSON Schema of scan's report"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=("json",), default="json", help="the only one")


def execute(_: argparse.Namespace) -> Exit:
    from importlib.resources import files

    show([files("kernelcheck.reports").joinpath("scan.schema.json").read_text("utf-8")])
    return Exit.FITS
