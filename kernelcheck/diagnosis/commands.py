"""The commands that remedies end with. Words in capitals are for the reader, or for `fill_in`."""

import re
import shlex
from collections.abc import Sequence

SCAN = "kernelcheck scan MODULE --device NAME"
SCAN_LIVE = "kernelcheck scan MODULE --live"
SCAN_TRITON = "kernelcheck scan TRITON_CACHE --device NAME"
ASK_THE_MODULE = "kernelcheck explain LOG --module MODULE --device NAME"

_BLANK = re.compile(r"(?<= )(?:LOG|MODULE|TRITON_CACHE|--device NAME)(?= |$)")


def fill_in(remedy: str, log: str | None, module: str | None, devices: Sequence[str]) -> str:
    known = {
        "LOG": _as_argument(log),
        "MODULE": _as_argument(module),
        "TRITON_CACHE": _as_argument(module),
        "--device NAME": " ".join(f"--device {_as_argument(name)}" for name in devices),
    }
    return _BLANK.sub(lambda blank: known[blank[0]] or blank[0], remedy)


def _as_argument(path: str | None) -> str | None:
    return path and shlex.quote(f"./{path}" if path.startswith("-") else path)
