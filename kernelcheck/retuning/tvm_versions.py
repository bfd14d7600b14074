"""Which release of TVM saved some IR. Only that one reads it."""

from collections.abc import Mapping
from typing import Any


def tvm_version_of(document: Mapping[str, Any]) -> str | None:
    """Of the release that saved some IR. Older ones keep it under `attrs`."""
    notes = document.get("metadata") or document.get("attrs")
    version = notes.get("tvm_version") if isinstance(notes, dict) else None
    return version[:40] if isinstance(version, str) else None


def describe_other_release(theirs: str, ours: str) -> str:
    return (
        f"it is IR that TVM {theirs} saved, which TVM {ours} does not read; save it again with "
        f"{ours}, or give retune its ONNX model, its tuning log or the built module"
    )
