"""`kernelcheck.retune`."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from kernelcheck.compilers.session import Session
from kernelcheck.devices.database import DeviceName, find_devices
from kernelcheck.retuning import sources
from kernelcheck.retuning.request import Request, check_module_output, check_packages
from kernelcheck.retuning.targets import host_triple, parse_api
from kernelcheck.support.cache import Cache
from kernelcheck.support.files import check_output
from kernelcheck.vocabulary.convolutions import Convolution
from kernelcheck.vocabulary.errors import UsageError, check_time_limit
from kernelcheck.vocabulary.repairs import RetuneReport

DEFAULT_TIME_LIMIT_SECONDS = 600


def retune(
    source: str | os.PathLike[str] | Convolution | object,
    devices: DeviceName | Iterable[DeviceName],
    output: str | os.PathLike[str] | None = None,
    *,
    api: str | None = None,
    host: str | None = None,
    seed: int = 0,
    measure: bool = False,
    time_limit_seconds: float = DEFAULT_TIME_LIMIT_SECONDS,
    cache: bool = True,
    progress: Callable[[int, int], None] | None = None,
) -> RetuneReport:
    """Reschedule what does not fit `devices`, prove the result, and write it to `output`.

    `source` is a TVM IRModule or PrimFunc, a file of one as JSON or as TVMScript (which is run), or
    a `Convolution`. `output` is a library, a `.tar`, or IR as `.json` or `.py`. With none, the
    report's `ir` holds the result.

    `api` is "cuda" or "opencl": by default the IR's own target, or else CUDA if every device has
    it. `host` is a processor or an LLVM triple. With `measure`, the best few candidates are timed
    on this machine's device. `time_limit_seconds` is for each step of TVM, a compiler or a driver,
    and `progress` is told how many functions are done, and of how many.

    Raises `RepairError` if no repair is found and proved, `InputError` for a bad input and
    `UsageError` for a bad request. In each case nothing is written.
    """
    targets = find_devices(devices, {"host": host} if host else None)
    if not targets:
        raise UsageError("retune needs at least one device")
    path = Path(source) if isinstance(source, str | os.PathLike) else None
    request = Request(
        input_name=f"<{type(source).__name__}>" if path is None else str(path),
        devices=targets,
        output=None if output is None else Path(output),
        api=parse_api(api),
        host_triple=host_triple(host, targets),
        seed=seed,
        measures=measure,
        session=Session(check_time_limit(time_limit_seconds), Cache(cache)),
        progress=progress,
    )
    if request.output:
        check_module_output(request.output, request.host_triple)
        check_output(request.output, [path] if path else [])
    if path:
        read = sources.read_source(path)
    else:
        read = source if isinstance(source, Convolution) else sources.saved(source)
    check_packages()

    from kernelcheck.retuning.modules import retune_module

    return retune_module(read, request)
