"""What the commands share."""

import argparse
import os
import sys
from collections.abc import Iterable
from enum import IntEnum
from typing import Any

_TARGET_OPTIONS = {
    "host": ("HOST", "its processor (x86_64, aarch64) or triple"),
    "cuda": ("VERSION", "the CUDA version of its driver, as nvidia-smi shows it"),
    "driver": ("VERSION", "its NVIDIA driver, such as 535.54"),
    "jetpack": ("VERSION", "its JetPack release, such as 4.6"),
    "sysroot": ("DIR", "a copy of its files, to follow needed libraries in"),
}


class Exit(IntEnum):
    FITS = 0
    FAILS = 1
    BAD_REQUEST = 2
    INCOMPLETE = 3
    INTERRUPTED = 130


def add_device_option(group: argparse._ActionsContainer, required: bool = False) -> None:
    group.add_argument(
        "--device",
        action="append",
        default=[],
        required=required,
        metavar="NAME",
        help="a product (gtx-1080), an architecture (sm_86), a .toml profile or local; repeatable",
    )


def add_target_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "the target, for all devices; for one, --device NAME,KEY=VALUE"
    )
    for name, (metavar, description) in _TARGET_OPTIONS.items():
        group.add_argument(f"--{name}", metavar=metavar, help=description)


def target_settings(options: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(options, name) for name in _TARGET_OPTIONS}


def add_format_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--format", choices=("table", "json"), default="table", help="default: table"
    )


def wants_colour() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR")


def show(pieces: Iterable[str]) -> None:
    try:
        sys.stdout.writelines(pieces)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader left, as `head` does. The verdict must still be the exit code.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
