"""From what the user gave to an IRModule."""

import json
import runpy
import tempfile
import traceback
from collections.abc import Iterator
from pathlib import Path

import tvm
from tvm import tirx
from tvm.script import ir, relax
from tvm.script import tirx as script_tirx

from kernelcheck.retuning.ir.convolution import plain_convolution
from kernelcheck.retuning.ir.nodes import Node
from kernelcheck.retuning.tvm_versions import describe_other_release, tvm_version_of
from kernelcheck.retuning.worker_messages import OnnxModel, SavedIr, Script, Source
from kernelcheck.support.worker import WorkerError, summarise
from kernelcheck.tilings.convolutions import Convolution

# TVM prints a script with its imports commented out.
_SCRIPT_NAMES = {"tvm": tvm, "I": ir, "T": script_tirx, "R": relax, "Axis": tirx.layout.Axis}


def forms_of(source: Source) -> Iterator[Node]:
    """A model can be imported in several ways, and anything else in one."""
    if not isinstance(source, OnnxModel):
        return iter([_load(source)])

    from kernelcheck.retuning.ir import onnx_models

    return onnx_models.forms_of(source)


def finished(source: Source, form: Node) -> Node:
    if not isinstance(source, OnnxModel):
        return form

    from kernelcheck.retuning.ir import onnx_models

    return onnx_models.with_weights_bound(form)


def _load(source: SavedIr | Script | Convolution) -> Node:
    if isinstance(source, SavedIr):
        return as_module(_load_saved(source.text))
    if isinstance(source, Script):
        return run_script(source.text)
    return tvm.IRModule({"conv": plain_convolution(source).with_attr("global_symbol", "conv")})


def _load_saved(text: str) -> Node:
    try:
        return tvm.ir.load_json(text)
    except Exception:
        theirs = tvm_version_of(json.loads(text))
        if theirs and theirs.split(".")[:2] != tvm.__version__.split(".")[:2]:
            raise WorkerError(describe_other_release(theirs, tvm.__version__)) from None
        raise


def as_module(root: Node) -> Node:
    if isinstance(root, tirx.PrimFunc):
        name = str(root.attrs.get("global_symbol", "main"))
        return tvm.IRModule({name: root.with_attr("global_symbol", name)})
    if not isinstance(root, tvm.IRModule):
        raise WorkerError(f"it holds a {type(root).__name__}, not an IRModule or a PrimFunc")
    return root


def run_script(text: str) -> Node:
    # From a file, since TVM's decorators read their own source.
    with tempfile.TemporaryDirectory(prefix="kernelcheck-") as folder:
        path = Path(folder, "script.py")
        path.write_text(text, encoding="utf-8")
        try:
            defined = runpy.run_path(str(path), _SCRIPT_NAMES)
        except (Exception, SystemExit) as error:  # noqa: BLE001 (it is the user's own code)
            frames = [
                f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)
            ]
            place = f" at line {frames[-1].lineno}" if frames else ""
            cause = summarise(error).replace(f"{path}:", "line ").replace(f"{path.name}, ", "")
            raise WorkerError(f"the script fails{place}: {cause}") from None
    modules = {id(v): name for name, v in defined.items() if isinstance(v, tvm.IRModule)}
    if len(modules) > 1:
        raise WorkerError(f"the script defines several modules: {', '.join(modules.values())}")
    if modules:
        return defined[next(iter(modules.values()))]
    functions = {name: v for name, v in defined.items() if isinstance(v, tirx.PrimFunc)}
    if not functions:
        raise WorkerError("the script defines no IRModule or PrimFunc at its top level")
    return tvm.IRModule({n: f.with_attr("global_symbol", n) for n, f in functions.items()})
