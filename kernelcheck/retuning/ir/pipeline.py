"""The pass. It alone runs in the caller's process, where it only takes functions out and back."""

from collections.abc import Callable, Mapping
from contextvars import ContextVar

import tvm
import tvm_ffi

from kernelcheck.retuning.ir import building, preparing
from kernelcheck.retuning.ir.nodes import Node, find_all
from kernelcheck.retuning.worker_messages import Extract
from kernelcheck.support.worker import WorkerError
from kernelcheck.vocabulary.errors import InputError, LimitError, RepairError, UsageError
from kernelcheck.vocabulary.findings import Finding

_FINDINGS: ContextVar[tuple[Finding, ...]] = ContextVar("findings", default=())


class KernelLimitError(LimitError):
    """Only a kind and a message get through TVM's C++, so the findings go round it."""

    def __init__(self, message: str) -> None:
        super().__init__(message, _FINDINGS.get())


tvm_ffi.register_error("kernelcheck.LimitError", KernelLimitError)
for _kind in (InputError, RepairError, UsageError):  # Or each would come out as a RuntimeError.
    tvm_ffi.register_error(f"kernelcheck.{_kind.__name__}", _kind)


def as_pass(work: Callable[[Extract], Mapping[str, str]], renames: bool) -> Node:
    def transform(module: Node, _context: Node) -> Node:
        given = preparing.with_names_fit_for_c(module) if renames else module
        try:
            changed = work(_extract(given))
        except LimitError as error:
            _FINDINGS.set(error.findings)
            raise KernelLimitError(str(error)) from None
        return preparing.with_functions(given, {n: tvm.ir.load_json(f) for n, f in changed.items()})

    return tvm.transform.module_pass(transform, opt_level=0, name="kernelcheck")


def _extract(module: Node) -> Extract:
    primitives = building.primitive_functions(module)
    callees = [c for f in primitives.values() for c in find_all(f.body, tvm.ir.GlobalVar)]
    called = {callee.name_hint for callee in callees}
    functions = preparing.gpu_functions(module)
    if not (functions or called):
        raise UsageError("the module has no PrimFunc for a GPU; put the pass after scheduling")
    kept = {
        module.get_global_var(name): f if name in called else f.with_attr("global_symbol", name)
        for name, f in primitives.items()
    }
    try:
        api = preparing.declared_api(module, tvm.target.Target.current(allow_none=True))
    except WorkerError as error:
        raise UsageError(f"the module cannot be checked: {error}") from None
    return Extract(tvm.ir.save_json(tvm.IRModule(kept)), tuple(functions), api)
