"""The pass. It alone runs in the caller's process, where it only takes functions out and back."""

from collections.abc import Callable, Mapping

import tvm

from kernelcheck.retuning.exchange import Extract
from kernelcheck.retuning.ir import building, preparing
from kernelcheck.retuning.ir.nodes import Node, find_all
from kernelcheck.support.worker import WorkerError
from kernelcheck.vocabulary.errors import UsageError


def as_pass(work: Callable[[Extract], Mapping[str, str]], renames: bool) -> Node:
    def transform(module: Node, _context: Node) -> Node:
        given = preparing.with_names_fit_for_c(module) if renames else module
        changed = work(_extract(given))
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
    return Extract(tvm.ir.save_json(tvm.IRModule(kept)), tuple(functions), bool(called), api)
