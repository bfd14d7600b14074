"""What `retune` is asked for, checked before any slow work starts."""

import importlib.util
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from kernelcheck.compilers.session import Session
from kernelcheck.readers.meta_schedule import RECORDS_FILE, WORKLOADS_FILE
from kernelcheck.retuning.targets import can_link
from kernelcheck.support.files import check_output
from kernelcheck.vocabulary.devices import Device
from kernelcheck.vocabulary.errors import UsageError, install_command
from kernelcheck.vocabulary.modules import Api

IR_SUFFIX, SCRIPT_SUFFIX, LOG_SUFFIX = ".json", ".py", ".log"

_LIBRARY_SUFFIXES = (".so", ".dll", ".dylib")
_BUILT_SUFFIXES = (*_LIBRARY_SUFFIXES, ".tar")
_MODULE_SUFFIXES = (*_BUILT_SUFFIXES, IR_SUFFIX, SCRIPT_SUFFIX)


@dataclass(frozen=True, kw_only=True)
class Request:
    input_name: str
    devices: tuple[Device, ...]
    output: Path | None
    api: Api | None
    host_triple: str | None = None
    seed: int = 0
    measures: bool = False
    session: Session
    progress: Callable[[int, int], None] | None = None


def check_packages(*names: str) -> None:
    if not all(map(importlib.util.find_spec, ("tvm", "msgspec", *names))):
        raise UsageError(f"retune needs more packages: {install_command('all')}")


def check_module_output(output: Path, triple: str | None) -> None:
    if output.suffix not in _MODULE_SUFFIXES:
        raise UsageError(f"{output}: the output must end in {', '.join(_MODULE_SUFFIXES)}")
    if output.suffix in _LIBRARY_SUFFIXES and triple and not can_link(triple):
        raise UsageError(
            f"{output}: this machine cannot link a library for {triple}; write a .tar, "
            "which TVM links on the target"
        )


def log_output(output: Path | None, inputs: Iterable[Path]) -> Path:
    """Logs go by many names, `.json` among them."""
    if output is None or output.suffix in {*_MODULE_SUFFIXES} - {IR_SUFFIX}:
        raise UsageError(f"a log is retuned to a log; name an output such as fixed{LOG_SUFFIX}")
    check_output(output, inputs)
    return output


def database_output(output: Path | None, source: Path) -> Path:
    is_a_file = output and not output.is_dir() and output.suffix in (*_MODULE_SUFFIXES, LOG_SUFFIX)
    if output is None or is_a_file or output.is_file():
        raise UsageError("a database is retuned to a database; name a folder as the output")
    if not output.is_dir():
        check_output(output, [])
        return output
    for name in (WORKLOADS_FILE, RECORDS_FILE):
        check_output(output / name, [source / name])
    return output


def patched_output(output: Path | None, source: Path) -> Path:
    is_another_kind = output and output.suffix != source.suffix and source.suffix in _BUILT_SUFFIXES
    if output is None or (is_another_kind and output.suffix in (*_MODULE_SUFFIXES, LOG_SUFFIX)):
        raise UsageError(
            f"a built module gives a patched copy; name an output such as fixed{source.suffix}"
        )
    check_output(output, [source])
    return output
