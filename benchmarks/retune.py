"""One convolution repaired and proved, against MetaSchedule's first 40 CUDA candidates for it.

    python benchmarks/retune.py

The peer only generates its candidates. It builds, checks and times none.
"""

import os
import sys
import tempfile
from pathlib import Path

import runs

CANDIDATES = 40
EXAMPLE = Path(__file__).parent.parent / "examples/build_conv.py"
GTX_1080 = {
    "kind": "cuda",
    "arch": "sm_61",
    "max_shared_memory_per_block": 49152,
    "max_threads_per_block": 1024,
    "thread_warp_size": 32,
    "registers_per_block": 65536,
}


def generate_candidates() -> None:
    import tvm
    from tvm import te, topi
    from tvm.s_tir import meta_schedule

    data, weight = te.placeholder((1, 48, 96, 96)), te.placeholder((64, 48, 3, 3))
    function = te.create_prim_func([data, weight, topi.nn.conv2d_nchw(data, weight, 1, 1, 1)])
    context = meta_schedule.TuneContext(
        tvm.IRModule({"main": function}),
        target=tvm.target.Target(GTX_1080),
        space_generator="post-order-apply",
        search_strategy="replay-trace",
        rand_state=1,
        num_threads=os.cpu_count(),
    )
    context.pre_tuning(CANDIDATES, CANDIDATES, context.generate_design_space())
    print(len(context.generate_measure_candidates()))


def main() -> None:
    os.environ |= {"POCL_KERNEL_CACHE": "0", "PYOPENCL_NO_CACHE": "1"}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        runs.run([sys.executable, EXAMPLE, folder])
        ours = [runs.KERNELCHECK, "retune", folder / "conv.json", "--device", "gtx-1080"]
        ours += ["--output", folder / "fixed.so", "--no-cache", "--api"]
        commands = [[*ours, "cuda"], [*ours, "opencl"], [sys.executable, __file__, "--peer"]]
        cuda, opencl, peer = runs.in_turn(commands, rounds=3)
    runs.show("Repaired and proved for CUDA", cuda, peer)
    runs.show("Repaired and proved for OpenCL", opencl, peer)


if __name__ == "__main__":
    generate_candidates() if "--peer" in sys.argv else main()
