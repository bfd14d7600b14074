"""What the TVM worker can be asked to do. `Workers.tvm` is the way to call these."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import tvm
from numpy.typing import NDArray
from tvm import s_tir

from kernelcheck.retuning.exchange import (
    BuildTarget,
    GeneratedCode,
    Prepared,
    Recovered,
    Sample,
    Source,
    Spread,
)
from kernelcheck.retuning.ir import analysis, building, exporting, loading, on_cpu, preparing
from kernelcheck.retuning.ir.nodes import IrregularError
from kernelcheck.retuning.ir.stages import binds_threads
from kernelcheck.retuning.ir.template import scheduled
from kernelcheck.retuning.ir.unschedule import unschedule
from kernelcheck.vocabulary.errors import RepairError
from kernelcheck.vocabulary.modules import Api
from kernelcheck.vocabulary.tilings import Tiling

# Where a CUDA driver is present TVM would compile at once, and so refuse the very kernels that are
# to be measured. This makes it keep source on every machine.
os.environ["TVM_COMPILE_FORCE_FALLBACK"] = "1"

_load, _save = tvm.ir.load_json, tvm.ir.save_json


class Jobs:
    @staticmethod
    def start() -> None:
        """Importing this module was the work. A broken install is then not blamed on the input."""

    @staticmethod
    def prepare(source: Source, choose_target: Callable[[Api | None], BuildTarget]) -> Prepared:
        module = loading.load(source)
        target = choose_target(preparing.declared_api(module))
        module = preparing.with_names_fit_for_c(preparing.legalised(module, target))
        return Prepared(_save(module), target, tuple(preparing.gpu_functions(module)))

    @staticmethod
    def default_schedule(plain_ir: str, target: BuildTarget) -> str | None:
        """None if TVM has none for it."""
        try:
            function = preparing.with_default_schedule(_load(plain_ir), target)
        except Exception:  # noqa: BLE001 (dlight asserts what it expects, in errors of any kind)
            return None
        return str(_save(function)) if binds_threads(function) else None

    @staticmethod
    def generate(ir: str, target: BuildTarget) -> GeneratedCode:
        return building.build(loading.as_module(_load(ir)), target)[1]

    @staticmethod
    def recover(ir: str) -> Recovered:
        function = _load(ir)
        plain, workload, tiling = unschedule(function), None, None
        with suppress(IrregularError):
            workload = analysis.read_workload(plain)
            tiling = analysis.read_tiling(function) if binds_threads(function) else None
        return Recovered(_save(plain), workload, tiling)

    @staticmethod
    def schedule(plain_ir: str, tiling: Tiling | None, spread: Spread) -> str:
        try:
            function = scheduled(_load(plain_ir), tiling, spread).mod["main"]
        except s_tir.ScheduleError as error:
            cause = str(error).rpartition("Error message:")[2].strip().splitlines()[0]
            raise RepairError(f"TVM cannot schedule its stages: {cause}") from None
        # Or TVM's default schedules would try to tile it again.
        return str(_save(function.with_attr("tirx.is_scheduled", True)))

    @staticmethod
    def sample(ir: str) -> Sample:
        return on_cpu.sample_of(_load(ir))

    @staticmethod
    def run_on_cpu(ir: str, arrays: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
        return on_cpu.run(_load(ir), arrays)

    @staticmethod
    def assemble(ir: str, functions: Mapping[str, str], target: BuildTarget) -> str:
        loaded = {name: _load(text) for name, text in functions.items()}
        return str(_save(preparing.with_functions(_load(ir), loaded, target)))

    @staticmethod
    def export(ir: str, target: BuildTarget, path: Path) -> GeneratedCode:
        module = _load(ir)
        built, code = building.build(module, target)
        host = building.tvm_target(module, target).host
        exporting.write_built(built, host.attrs.get("mtriple"), path)
        return code

    @staticmethod
    def write_script(ir: str, path: Path) -> None:
        exporting.write_script(_load(ir), path)
