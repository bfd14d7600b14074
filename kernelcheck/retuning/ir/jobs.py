"""What the TVM worker can be asked to do. `TvmWorker` is the way to call these."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tvm
from numpy.typing import NDArray
from tvm import s_tir, tirx

from kernelcheck.retuning.exchange import BuildTarget, GeneratedCode, Recovered
from kernelcheck.retuning.ir import analysis, building
from kernelcheck.retuning.ir.nodes import Node, find_all
from kernelcheck.retuning.ir.template import apply_tiling
from kernelcheck.retuning.ir.unschedule import has_guards, unschedule
from kernelcheck.retuning.tiling import Tiling
from kernelcheck.support.worker import WorkerError
from kernelcheck.vocabulary.errors import RepairError
from kernelcheck.vocabulary.modules import Api

# Where a CUDA driver is present TVM would compile at once, and so refuse the very kernels that are
# to be measured. This makes it keep source on every machine.
os.environ["TVM_COMPILE_FORCE_FALLBACK"] = "1"


def start() -> None:
    """Importing this module was the work."""


def declared_api(ir: str) -> Api | None:
    functions = building.primitive_functions(_load_module(ir))
    if not functions:
        raise WorkerError("it has no PrimFunc; legalise and schedule a Relax module first")
    for name, function in functions.items():
        is_for_gpu = "target" not in function.attrs or building.gpu_target(function)
        if is_for_gpu and function.attrs.get("global_symbol") and _is_unscheduled(function):
            raise WorkerError(f"{name} has no GPU schedule, so there is no tiling to tighten")
    kinds = {target.kind.name for f in functions.values() if (target := building.gpu_target(f))}
    if len(kinds) > 1 or not kinds <= {Api.CUDA, Api.OPENCL}:
        raise WorkerError(f"its target is {' and '.join(sorted(kinds))}, not CUDA or OpenCL alone")
    return Api(kinds.pop()) if kinds else None


def generate(ir: str, target: BuildTarget) -> GeneratedCode:
    return building.generate(_load_module(ir), target)


def recover(ir: str, function_name: str) -> Recovered:
    # Under Relax a function is private, and could not be built on its own.
    function = _load_module(ir)[function_name].with_attr("global_symbol", function_name)
    parameters = analysis.read_parameters(function)
    return Recovered(
        scheduled_ir=tvm.ir.save_json(function),
        plain_ir=tvm.ir.save_json(unschedule(function)),
        parameters=parameters,
        workload=analysis.read_workload(function),
        tiling=analysis.read_tiling(function),
        dropped_guards=has_guards(function),
    )


def schedule(plain_ir: str, tiling: Tiling) -> str:
    try:
        return str(tvm.ir.save_json(apply_tiling(tvm.ir.load_json(plain_ir), tiling)))
    except s_tir.ScheduleError as error:
        cause = str(error).rpartition("Error message:")[2].strip().splitlines()[0]
        raise RepairError(f"its stages do not suit the direct schedule: {cause}") from None


def run_on_cpu(plain_ir: str, arrays: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
    function = tvm.ir.load_json(plain_ir).without_attr("target").with_attr("global_symbol", "main")
    tensors = [tvm.runtime.tensor(array) for array in arrays]
    tirx.build(function, "llvm")["main"](*tensors)
    return [tensor.numpy() for tensor in tensors]


def replace_functions(ir: str, functions: Mapping[str, str], target: BuildTarget) -> str:
    module = _load_module(ir)
    for name, function_ir in functions.items():
        function = tvm.ir.load_json(function_ir).without_attr("global_symbol")
        symbol = module[name].attrs.get("global_symbol")
        module[name] = function if symbol is None else function.with_attr("global_symbol", symbol)
    return str(tvm.ir.save_json(building.retargeted(module, building.tvm_target(module, target))))


def export(ir: str, target: BuildTarget, path: Path) -> None:
    building.build(_load_module(ir), target).export_library(str(path))


def _load_module(ir: str) -> Node:
    root = tvm.ir.load_json(ir)
    if isinstance(root, tirx.PrimFunc):
        name = str(root.attrs.get("global_symbol", "main"))
        return tvm.IRModule({name: root.with_attr("global_symbol", name)})
    if not isinstance(root, tvm.IRModule):
        raise WorkerError(f"it holds a {type(root).__name__}, not an IRModule or a PrimFunc")
    return root


def _is_unscheduled(function: Node) -> bool:
    is_bound = any(loop.thread_binding is not None for loop in find_all(function, tirx.For))
    launches_threads = bool(find_all(function, tirx.AttrStmt))
    return bool(find_all(function, tirx.BufferStore)) and not is_bound and not launches_threads
