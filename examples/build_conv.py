"""Build a convolution that TVM exports without complaint and NVIDIA's OpenCL refuses.

    python examples/build_conv.py FOLDER

writes conv.json (the scheduled IR), conv.so and conv.dll.

The failure is that of apache/tvm issue 6770: `uses too much shared data (0xc9c4 bytes, 0xc000
max)`. That report did not publish its model, so this workload was constructed to give the same
total.
"""

import sys
from pathlib import Path

import tvm
from tvm import s_tir, te, topi
from windows_dll import WINDOWS_HOST, link_dll

NAME = "fused_nn_conv2d_18"

# Output channels, rows and columns: blocks, virtual threads, threads, inner steps.
OUTPUT_SPLITS = ([1, 1, 8, 8], [12, 1, 4, 2], [2, 2, 8, 3])
# Input channels, filter rows and filter columns that are in shared memory at one time.
REDUCTION_TILE = (12, 3, 3)


def scheduled_conv() -> tvm.IRModule:
    data = te.placeholder((1, 48, 96, 96), name="data")
    weight = te.placeholder((64, 48, 3, 3), name="weight")
    output = topi.nn.conv2d_nchw(data, weight, stride=1, padding=1, dilation=1)
    schedule = s_tir.Schedule(te.create_prim_func([data, weight, output]))

    conv = schedule.get_sblock("conv2d_nchw")
    store = schedule.cache_write(conv, 0, "local")
    batch, *loops = schedule.get_loops(conv)
    f, y, x = map(schedule.split, loops[:3], OUTPUT_SPLITS)
    rc, ry, rx = map(schedule.split, loops[3:], ([None, size] for size in REDUCTION_TILE))
    outer = [axis[level] for level in range(3) for axis in (f, y, x)]
    schedule.reorder(batch, *outer, rc[0], ry[0], rx[0], rc[1], ry[1], rx[1], f[3], y[3], x[3])
    for axis, letter in zip((f, y, x), "zyx", strict=True):
        for loop, kind in zip(axis, ("blockIdx", "vthread", "threadIdx"), strict=False):
            schedule.bind(loop, f"{kind}.{letter}")
    schedule.reverse_compute_at(store, x[2], preserve_unit_loops=True)

    for operand in (0, 1):
        fetch = schedule.cache_read(conv, operand, "shared")
        schedule.compute_at(fetch, rx[0], preserve_unit_loops=True)
        elements = schedule.fuse(*schedule.get_loops(fetch)[-4:])
        _, *threads = schedule.split(elements, [None, *(split[2] for split in OUTPUT_SPLITS)])
        for loop, letter in zip(threads, "zyx", strict=True):
            schedule.bind(loop, f"threadIdx.{letter}")
    schedule.compute_inline(schedule.get_sblock("pad_temp"))
    schedule.decompose_reduction(conv, rc[0])
    return tvm.IRModule({NAME: schedule.mod["main"].with_attr("global_symbol", NAME)})


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    module = scheduled_conv()

    native = tvm.tirx.build(module, tvm.target.Target("opencl", host="llvm"))
    native.export_library(str(folder / "conv.so"))
    windows = tvm.tirx.build(module, tvm.target.Target("opencl", host=WINDOWS_HOST))
    windows.export_library(str(folder / "conv.dll"), fcompile=link_dll)

    # With its target attached, the IR tells `kernelcheck retune` which API it is for.
    module[NAME] = module[NAME].with_attr("target", tvm.target.Target("opencl", host="llvm"))
    (folder / "conv.json").write_text(tvm.ir.save_json(module))


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "build/demo"))
