"""Check what `retune` is asked for, before any slow work starts."""

import importlib.util
import json
import platform
import re
from collections.abc import Sequence
from pathlib import Path

from kernelcheck.retuning.exchange import BuildTarget
from kernelcheck.support.files import decode_text
from kernelcheck.vocabulary.devices import Device
from kernelcheck.vocabulary.errors import InputError, UsageError, install_command
from kernelcheck.vocabulary.hosts import parse_host
from kernelcheck.vocabulary.modules import Api

IR_SUFFIX = ".json"

_LIBRARY_SUFFIXES = (".so", ".dll", ".dylib")
_OUTPUT_SUFFIXES = (*_LIBRARY_SUFFIXES, ".tar", IR_SUFFIX)
_PACKAGES = {"tvm": "tvm", "pyopencl": "opencl"}
_LINUX_TRIPLES = {"x86_64": "x86_64-linux-gnu", "aarch64": "aarch64-linux-gnu"}
_TRIPLE = re.compile(r"\w+(-[\w.]+){1,3}")
_IR_HELP = "retune takes the text of tvm.ir.save_json(module)"


def check_extras() -> None:
    missing = [extra for name, extra in _PACKAGES.items() if not importlib.util.find_spec(name)]
    if missing:
        raise UsageError(f"retune needs more packages: {install_command(','.join(missing))}")


def check_output_kind(output: Path) -> None:
    if output.suffix not in _OUTPUT_SUFFIXES:
        raise UsageError(f"{output}: the output must end in {', '.join(_OUTPUT_SUFFIXES)}")


def read_ir(path: Path) -> str:
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path}: is not a file; {_IR_HELP}")
        text = decode_text(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error
    if not text.strip():
        raise InputError(f"{path}: the file is empty")
    if not text.lstrip().startswith("{"):
        raise InputError(f"{path}: is not TVM IR; {_IR_HELP}")
    try:
        document = json.loads(text)
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(
            f"{path}: truncated or damaged: its JSON does not parse ({error})"
        ) from error
    if "nodes" not in document:
        raise InputError(f"{path}: is JSON but not TVM IR; {_IR_HELP}")
    if "root_index" not in document:
        raise InputError(f"{path}: is a graph, or the IR of an old TVM; {_IR_HELP} from TVM 0.27")
    return text


def parse_api(name: str | None) -> Api | None:
    if name is not None and name not in (Api.CUDA, Api.OPENCL):
        raise UsageError(f"unknown API {name!r}; it is cuda or opencl")
    return Api(name) if name else None


def host_of(devices: Sequence[Device], output: Path) -> str | None:
    """The one that they all have, as Jetsons do. A library can only be linked for this machine."""
    host, *others = {device.host for device in devices}
    is_open = not others and output.suffix not in _LIBRARY_SUFFIXES
    return host.triple if host and is_open and host.processor in _LINUX_TRIPLES else None


def host_triple(host: str | None, output: Path) -> str | None:
    if host is None:
        return None
    triple = _LINUX_TRIPLES.get(_processor(host), host)
    if not _TRIPLE.fullmatch(triple):
        raise UsageError(f"unknown host {host!r}; give x86_64, aarch64 or an LLVM triple")
    system = {"Windows": "windows", "Darwin": "apple"}.get(platform.system(), "linux")
    is_native = (
        _processor(triple.split("-")[0]) == _processor(platform.machine()) and system in triple
    )
    if output.suffix in _LIBRARY_SUFFIXES and not is_native:
        raise UsageError(
            f"{output}: this machine's linker cannot make a library for {triple}; write a .tar, "
            "which TVM links on the target"
        )
    return triple


def _processor(name: str) -> str:
    try:
        return parse_host(name).processor if "-" not in name else name
    except ValueError:
        return name


def choose_target(api: Api | None, devices: Sequence[Device], triple: str | None) -> BuildTarget:
    """With no `api`, CUDA if every device has it, and otherwise OpenCL."""
    api = api or (Api.CUDA if all(device.cuda for device in devices) else Api.OPENCL)
    for device in devices:
        if api in device.absent_apis:
            raise UsageError(f"{device.name} has no {api.label}; choose the other API with --api")
        if device.limits(api) is None:
            raise UsageError(f"the profile of {device.name} has no {api.label} limits")
    if api is Api.OPENCL:
        return BuildTarget(api, host_triple=triple)
    architectures = [d.cuda.architecture for d in devices if d.cuda and d.cuda.architecture]
    if len(architectures) < len(devices):
        raise UsageError("building for CUDA needs cuda.architecture in every device's profile")
    # The oldest, so that TVM uses no instruction that one of the devices lacks.
    return BuildTarget(api, min(architectures), triple)
