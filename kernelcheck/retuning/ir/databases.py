"""MetaSchedule's workloads and records, from and to their lines in a database."""

import json
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

import tvm
import tvm_ffi
from tvm import relax, s_tir
from tvm.s_tir import meta_schedule

from kernelcheck.readers.meta_schedule import RECORDS_FILE, write_database
from kernelcheck.retuning.ir.nodes import Node, find_all
from kernelcheck.retuning.ir.preparing import with_names_fit_for_c
from kernelcheck.retuning.ir.schedules.templates import scheduled
from kernelcheck.retuning.ir.stages import reduction_axes
from kernelcheck.retuning.worker_messages import Recipe, TunedWorkload
from kernelcheck.support.worker import WorkerError
from kernelcheck.vocabulary.repairs import UNMEASURED_SECONDS


@contextmanager
def _opened(workloads: Sequence[str], records: Sequence[str]) -> Iterator[tuple[Node, Path]]:
    """A copy, since TVM writes to a database that it is only asked about."""
    if any("Tensorize" in line for line in records):
        import_module("tvm.s_tir.tensor_intrin")  # It registers what they name, slowly.
    with tempfile.TemporaryDirectory(prefix="kernelcheck-") as name:
        write_database(Path(name), workloads, records)
        try:
            database = meta_schedule.database.JSONDatabase(work_dir=name)
        except Exception as error:  # noqa: BLE001 (its message can hold the whole line)
            cause = " ".join(re.split(r"The error (?:message )?is:", str(error))[-1].split())
            raise WorkerError(
                f"TVM {tvm.__version__} does not load the database, which may be another "
                f"release's: {cause[:200]}"
            ) from None
        yield database, Path(name)


def _module_of(workload_line: str) -> Node:
    return meta_schedule.database.Workload.from_json(json.loads(workload_line)).mod


def read_workloads(lines: Sequence[str]) -> list[TunedWorkload]:
    with _opened(lines, []):
        modules = list(map(_module_of, lines))
    found = []
    for number, (line, module) in enumerate(zip(lines, modules, strict=True)):
        name = f"workload{number}_{_main_stage(module['main'])}"
        first_equal = [tvm_ffi.structural_equal(module, other) for other in modules].index(True)
        found.append(TunedWorkload(name, line, _saved(module, name), first_equal))
    return found


def _saved(module: Node, name: str) -> str:
    """The database's own copy is not renamed, since a trace finds blocks by its buffers' names."""
    function = with_names_fit_for_c(module)["main"]
    return str(tvm.ir.save_json(function.with_attr("global_symbol", name)))


def _main_stage(function: Node) -> str:
    blocks = find_all(function, s_tir.SBlock)
    main = max(blocks, key=lambda block: (len(reduction_axes(block)), len(block.iter_vars)))
    return re.sub(r"\W", "_", str(main.name_hint), flags=re.ASCII)


def apply_best(workloads: Sequence[TunedWorkload], records: Sequence[str]) -> list[str | None]:
    """What TVM itself applies to each workload."""
    functions = []
    with _opened([each.line for each in workloads], records) as (database, _):
        for each in workloads:
            module = database.query_ir_module(_module_of(each.line), tvm.target.Target("llvm"), "")
            functions.append(module and _saved(module, each.name))
    return functions


def apply_record(workload: TunedWorkload, record_line: str) -> str:
    alone = json.dumps([0, json.loads(record_line)[1]], separators=(",", ":"))
    (ir,) = apply_best([workload], [alone])
    assert ir, "only a valid record is asked about"
    return ir


def record_of(workload: TunedWorkload, old_line: str, recipe: Recipe) -> str:
    """A line with the trace of `recipe`, for the target and arguments of the old one."""
    schedule = scheduled(tvm.ir.load_json(workload.plain_ir), recipe)
    with _opened([workload.line], []) as (database, folder):
        own = database.commit_workload(_module_of(workload.line))
        database.commit_tuning_record(meta_schedule.database.TuningRecord(schedule.trace, own))
        _, (trace, *_) = json.loads((folder / RECORDS_FILE).read_text(encoding="utf-8"))
    number, (_, _, target, arguments) = json.loads(old_line)
    record = [trace, [UNMEASURED_SECONDS], target, arguments]
    return json.dumps([number, record], separators=(",", ":"))


def with_database_applied(
    modules: Iterator[Node], workloads: Sequence[str], records: Sequence[str], target: Node
) -> tuple[Node, list[str]]:
    """Of several forms of one model, that which the database fits best, and what it scheduled."""
    best: tuple[Node, list[str]] | None = None
    with _opened(workloads, records) as (database, _), database, target:
        for module in modules:
            tuned = relax.transform.MetaScheduleApplyDatabase()(module.clone())
            names = sorted(
                str(g.name_hint) for g in module.functions if not tuned[g].same_as(module[g])
            )
            if best is None or len(names) > len(best[1]):
                best = tuned, names
            if len(names) >= len(workloads):
                break
    assert best is not None
    return best
