"""`kernelcheck.retune`."""

import os
from collections.abc import Iterable
from pathlib import Path

from kernelcheck.devices.database import DeviceName, find_devices
from kernelcheck.support.files import check_output
from kernelcheck.vocabulary.errors import UsageError
from kernelcheck.vocabulary.repairs import RetuneReport


def retune(
    path: str | os.PathLike[str],
    devices: DeviceName | Iterable[DeviceName],
    output: str | os.PathLike[str],
    *,
    api: str | None = None,
    host: str | None = None,
) -> RetuneReport:
    """Reschedule the functions of a TVM IRModule that overflow, and write the result to `output`.

    `path` holds the text of `tvm.ir.save_json`. `output` is a library, a `.tar` or `.json` IR.
    `api` is "cuda" or "opencl": by default the IR's own target, or else CUDA if every device has
    it. `host` is a processor or an LLVM triple.

    Raises `RepairError` if no repair is found and proved, `InputError` for a bad input and
    `UsageError` for a bad request. In each case nothing is written.
    """
    from kernelcheck.retuning import request

    targets = find_devices(devices)
    if not targets:
        raise UsageError("retune needs at least one device")
    input_path, output_path = Path(path), Path(output)
    request.check_output_kind(output_path)
    check_output(output_path, [input_path])
    host = host or request.host_of(targets, output_path)
    chosen_api, triple = request.parse_api(api), request.host_triple(host, output_path)
    ir = request.read_ir(input_path)
    request.check_extras()

    from kernelcheck.retuning.modules import repair_module

    return repair_module(os.fspath(path), ir, targets, output_path, chosen_api, triple)
