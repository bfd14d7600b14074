"""Write a module as IR, as a script, or as objects."""

import tempfile
from pathlib import Path

import tvm
import tvm_ffi

from kernelcheck.retuning.ir.building import has_relax, primitive_functions
from kernelcheck.retuning.ir.loading import run_script
from kernelcheck.retuning.ir.nodes import Node
from kernelcheck.retuning.worker_messages import Exported
from kernelcheck.support.worker import WorkerError

_SCRIPT_IMPORTS = """import tvm
from tvm.script import ir as I
from tvm.script import relax as R
from tvm.script import tirx as T
from tvm.tirx.layout import Axis

"""


def write_script(ir: str, path: Path) -> None:
    module = tvm.ir.load_json(ir)
    lines = module.script(show_meta=True).splitlines(keepends=True)
    text = _SCRIPT_IMPORTS + "".join(line for line in lines if not line.startswith("# from "))
    try:
        is_faithful = tvm_ffi.structural_equal(run_script(text), module)
    except WorkerError:
        is_faithful = False
    if not is_faithful:
        raise WorkerError("TVM does not read back the script that it prints of this; write .json")
    path.write_text(text, encoding="utf-8")


def as_system_library(module: Node, prefix: str) -> Node:
    """Its functions register themselves in one table for the whole program, under the prefix."""
    result = module.clone().with_attr("system_lib_prefix", prefix)
    if has_relax(module):  # Relax adds it itself.
        return result
    for name, function in primitive_functions(module).items():
        if "global_symbol" in function.attrs:
            symbol = prefix + function.attrs["global_symbol"]
            result[name] = function.with_attr("global_symbol", symbol)
    return result


def exported(built: Node, host: Node) -> Exported:
    blob = tvm.get_global_func("runtime.ModulePackImportsToTensor")(built).numpy().tobytes()

    def keep_host_objects(_: str, paths: list[str]) -> dict[str, bytes]:
        return {Path(each).name: Path(each).read_bytes() for each in paths if each}

    objects = built.export_library("", fcompile=keep_host_objects, fpack_imports=lambda *_: "")
    return Exported(objects, blob, str(host))


def blob_object(blob: bytes, host_target: str, system_lib_prefix: str | None) -> bytes:
    pack = tvm.get_global_func("codegen.codegen_blob")
    packed = pack(blob, system_lib_prefix is not None, host_target, system_lib_prefix or "")
    with tempfile.TemporaryDirectory(prefix="kernelcheck-") as folder:
        packed.write_to_file(str(path := Path(folder, "devc.o")))
        return path.read_bytes()
