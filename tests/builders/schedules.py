"""Scheduled TVM functions, made without kernelcheck's own template."""

import tvm
from tvm import s_tir, te, topi
from tvm.s_tir import dlight


def conv(
    data=(1, 16, 12, 12),
    weight=(8, 16, 3, 3),
    stride=1,
    padding=1,
    dilation=1,
    *,
    layout="NCHW",
    groups=1,
    dtype="float32",
    tail=None,
):
    image, filters = te.placeholder(data, dtype, "data"), te.placeholder(weight, dtype, "weight")
    if layout == "NHWC":
        output = topi.nn.conv2d_nhwc(image, filters, stride, padding, dilation)
    elif groups == data[1]:
        output = topi.nn.depthwise_conv2d_nchw(image, filters, stride, padding, dilation)
    else:
        output = topi.nn.group_conv2d_nchw(image, filters, stride, padding, dilation, groups)
    extras = []
    if tail:
        extras = [te.placeholder((1, output.shape[1], 1, 1), dtype, "bias")]
        output = tail(output, *extras)
    return te.create_prim_func([image, filters, *extras, output])


def bias_relu(output, bias):
    return topi.nn.relu(topi.add(output, bias))


def tiled(function, splits, reduction_tile, fuse_threads=False, scope="shared"):
    """The direct schedule. With `fuse_threads` all axes share x, as under MetaSchedule."""
    schedule = s_tir.Schedule(function)
    blocks = schedule.get_child_blocks(schedule.get_sblock("root"))
    position = next(i for i, block in enumerate(blocks) if schedule.get(block).init is not None)
    total, after = blocks[position], blocks[position + 1 :]
    store = schedule.cache_write(total, 0, "local")
    for block in after:
        schedule.reverse_compute_inline(block)

    if len(schedule.get_loops(total)) == len(splits) + len(reduction_tile):
        schedule.add_unit_loop(schedule.get_loops(total)[0])
    batch, *loops = schedule.get_loops(total)
    spatial = [
        schedule.split(loop, [None, *split]) for loop, split in zip(loops, splits, strict=False)
    ]
    sums = [
        schedule.split(loop, [None, n])
        for loop, n in zip(loops[len(splits) :], reduction_tile, strict=True)
    ]
    levels, (rounds, steps) = list(zip(*spatial, strict=True)), zip(*sums, strict=True)
    schedule.reorder(batch, *levels[0], *levels[1], *levels[2], *rounds, *steps, *levels[3])
    levels[0] = (schedule.fuse(batch, levels[0][0]), *levels[0][1:])
    for kind, level in zip(("blockIdx", "vthread", "threadIdx"), levels, strict=False):
        innermost = _bind(schedule, level, kind, fuse_threads)
    schedule.reverse_compute_at(store, innermost, preserve_unit_loops=True)

    for operand in (0, 1):
        fetch = schedule.cache_read(total, operand, scope)
        schedule.compute_at(fetch, rounds[-1], preserve_unit_loops=True)
        elements = schedule.fuse(*schedule.get_loops(fetch)[-len(schedule.get(fetch).iter_vars) :])
        _, *threads = schedule.split(elements, [None, *(split[1] for split in splits)])
        _bind(schedule, threads, "threadIdx", fuse_threads)
    for block in blocks[:position]:
        schedule.compute_inline(block)
    if not fuse_threads:
        schedule.decompose_reduction(total, rounds[0])
    return schedule.mod["main"]


def _bind(schedule, loops, kind, fuse):
    merged = len(loops) if fuse else max(len(loops) - 2, 1)
    loops = [schedule.fuse(*loops[:merged]), *loops[merged:]]
    for loop, axis in zip(reversed(loops), "xyz", strict=False):
        schedule.bind(loop, f"{kind}.{axis}")
    return loops[-1]


def elementwise(size=1024, threads=64, dtype="float32", name="a"):
    values = te.placeholder((size,), dtype, name)
    function = te.create_prim_func([values, te.compute((size,), lambda i: values[i] + 1, name="b")])
    schedule = s_tir.Schedule(function)
    blocks, inner = schedule.split(schedule.get_loops(schedule.get_sblock("b"))[0], [None, threads])
    schedule.bind(blocks, "blockIdx.x")
    schedule.bind(inner, "threadIdx.x")
    return schedule.mod["main"]


def blocks_of(function):
    schedule = s_tir.Schedule(function)
    return list(map(schedule.get, schedule.get_child_blocks(schedule.get_sblock("root"))))


def by_dlight(function, threads=1024):
    target = {"kind": "opencl", "max_num_threads": threads, "max_threads_per_block": threads}
    gpu = dlight.gpu
    rules = (gpu.Matmul(), gpu.GEMV(), gpu.Reduction(), gpu.GeneralReduction(), gpu.Fallback())
    with tvm.target.Target(target):
        return dlight.ApplyDefaultSchedule(*rules)(tvm.IRModule({"main": function}))["main"]


def plain(compute, *shapes, dtype="float32"):
    inputs = [te.placeholder(shape, dtype, f"input_{n}") for n, shape in enumerate(shapes)]
    outputs = compute(*inputs)
    return te.create_prim_func([*inputs, *(outputs if isinstance(outputs, list) else [outputs])])


def module(**functions):
    return tvm.IRModule({name: f.with_attr("global_symbol", name) for name, f in functions.items()})


def build(ir_module, target="opencl", host="llvm"):
    target = {"kind": "cuda", "arch": "sm_61"} if target == "cuda" else target
    return tvm.tirx.build(ir_module, tvm.target.Target(target, host=host))
