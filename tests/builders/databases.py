"""MetaSchedule's own candidates, with made-up times."""

import sys
from types import ModuleType

import tvm
from tvm.s_tir import meta_schedule

A100 = tvm.target.Target("nvidia/nvidia-a100")


def tune(functions, folder, count):
    """The rules for tensor cores are left out, since they take half a minute to load."""
    sys.modules.setdefault("tvm.s_tir.tensor_intrin", ModuleType("left out"))
    folder.mkdir(exist_ok=True)
    database = meta_schedule.database.JSONDatabase(work_dir=str(folder))
    for function in functions:
        context = meta_schedule.TuneContext(
            function,
            target=A100,
            space_generator=meta_schedule.space_generator.PostOrderApply(
                sch_rules="cuda", postprocs="cuda", mutator_probs="cuda"
            ),
            search_strategy="replay-trace",
            rand_state=1,
            num_threads=1,
        )
        context.pre_tuning(count, count, context.generate_design_space())
        workload = database.commit_workload(context.mod)
        for number, each in enumerate(context.generate_measure_candidates(), 1):
            record = (each.sch.trace, workload, [number / 1000], A100, each.args_info)
            database.commit_tuning_record(meta_schedule.database.TuningRecord(*record))
    return folder


def applied(module, folder):
    with A100:
        return tvm.relax.transform.MetaScheduleApplyDatabase(str(folder))(module.clone())
