"""What `retune` is asked for, checked before any slow work starts."""

import importlib.util
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from kernelcheck.compilers.session import Session
from kernelcheck.retuning.targets import can_link
from kernelcheck.vocabulary.devices import Device
from kernelcheck.vocabulary.errors import UsageError, install_command
from kernelcheck.vocabulary.modules import Api

IR_SUFFIX, SCRIPT_SUFFIX = ".json", ".py"

_LIBRARY_SUFFIXES = (".so", ".dll", ".dylib")
_MODULE_SUFFIXES = (*_LIBRARY_SUFFIXES, ".tar", IR_SUFFIX, SCRIPT_SUFFIX)


@dataclass(frozen=True, kw_only=True)
class Request:
    input_name: str
    devices: tuple[Device, ...]
    output: Path | None
    api: Api | None
    host_triple: str | None
    seed: int
    measures: bool
    session: Session
    progress: Callable[[int, int], None] | None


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
