"""The typed face of `retuning.ir.jobs`, for the process that does not import TVM."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from kernelcheck.retuning.exchange import BuildTarget, GeneratedCode, Recovered
from kernelcheck.retuning.tiling import Tiling
from kernelcheck.support.worker import Worker
from kernelcheck.vocabulary.modules import Api

_Array = TypeVar("_Array")
_TIME_LIMIT_SECONDS = 1800


class TvmWorker(Worker):
    def _job(self, name: str, *arguments: object) -> Any:
        function = f"kernelcheck.retuning.ir.jobs:{name}"
        return self.call(function, *arguments, time_limit_seconds=_TIME_LIMIT_SECONDS)

    def start(self) -> None:
        """Import TVM, so that a broken install is not blamed on the input."""
        self._job("start")

    def declared_api(self, ir: str) -> Api | None:
        api: Api | None = self._job("declared_api", ir)
        return api

    def generate(self, ir: str, target: BuildTarget) -> GeneratedCode:
        code: GeneratedCode = self._job("generate", ir, target)
        return code

    def recover(self, ir: str, function: str) -> Recovered:
        recovered: Recovered = self._job("recover", ir, function)
        return recovered

    def schedule(self, plain_ir: str, tiling: Tiling) -> str:
        return str(self._job("schedule", plain_ir, tiling))

    def run_on_cpu(self, plain_ir: str, arrays: Sequence[_Array]) -> list[_Array]:
        return list(self._job("run_on_cpu", plain_ir, arrays))

    def replace_functions(self, ir: str, functions: Mapping[str, str], target: BuildTarget) -> str:
        return str(self._job("replace_functions", ir, functions, target))

    def export(self, ir: str, target: BuildTarget, path: Path) -> None:
        self._job("export", ir, target, path)
