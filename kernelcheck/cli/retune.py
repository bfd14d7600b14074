"""`kernelcheck retune`."""

import argparse

from kernelcheck.cli.common import Exit, add_device_option, add_format_option, show

SUMMARY = "reschedule the convolutions that overflow, prove the result and export it"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", metavar="INPUT", help="a TVM IRModule, from tvm.ir.save_json")
    add_device_option(parser, required=True)
    parser.add_argument(
        "--output", required=True, metavar="PATH", help="a library (.so), a .tar, or IR (.json)"
    )
    parser.add_argument(
        "--api",
        choices=("cuda", "opencl"),
        help="default: the IR's own target, or else CUDA if every device has it",
    )
    parser.add_argument("--host", help="the target's processor (x86_64, aarch64) or LLVM triple")
    add_format_option(parser)


def execute(options: argparse.Namespace) -> Exit:
    from kernelcheck.reports.json_documents import retune_json
    from kernelcheck.reports.retune_text import retune_text
    from kernelcheck.retuning.api import retune

    report = retune(
        options.input, options.device, options.output, api=options.api, host=options.host
    )
    show(retune_json(report) if options.format == "json" else [retune_text(report)])
    return Exit.FITS
