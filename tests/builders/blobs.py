"""Blobs as the TVM releases that have no wheel wrote them."""

import struct

POINTER = bytes([3, 64, 1, 0])


def u64(value):
    return struct.pack("<Q", value)


def string(value):
    data = value.encode() if isinstance(value, str) else value
    return u64(len(data)) + data


def vector(items):
    return u64(len(items)) + b"".join(items)


def strings(values):
    return vector([string(value) for value in values])


def tensor(data=b"\1" * 24):
    header = struct.pack("<QQiii", 0xDD5E40F096B4A13F, 0, 1, 0, 2) + bytes([2, 32, 1, 0])
    return header + u64(2) + u64(3) + string(data)


def function_map(names, extra_tags=False, tags=("blockIdx.x", "threadIdx.x")):
    info = string("") + vector([POINTER] * 2) + strings(tags)
    info += vector([bytes(4)] * 2) if extra_tags else b""
    return vector([string(name) + info for name in names])


def code_module(code, names, format_name="cl", **options):
    return string(format_name) + function_map(names, **options) + string(code)


def code_map(names, code):
    return vector([string(name) + code for name in names])


def graph_factory(weights=None):
    tensors = [tensor(), tensor(weights) if weights else tensor()]
    return string("{}") + u64(2) + strings(["p0", "p1"]) + b"".join(tensors) + string("default")


def layout_a(*modules):
    return string(vector([string(kind) + payload for kind, payload in modules]))


def layout_b(*modules):
    tree = vector([u64(0), u64(1), u64(1)]) + vector([u64(1)])
    return layout_a(*modules[:-1], ("_lib", b""), modules[-1], ("_import_tree", tree))


def layout_c(*modules):
    tree = vector([u64(0)] * (len(modules) + 2)) + vector([])
    entries = b"".join(string(kind) + string(payload) for kind, payload in modules)
    return string(tree + string("_lib") + entries)


def c_array(blob, symbol="__tvm_dev_mblob", item="0x{:x}", end=""):
    rows = (",".join(map(item.format, blob[i : i + 20])) for i in range(0, len(blob), 20))
    items = ",\n  ".join(rows)
    return (
        f"extern const unsigned char {symbol}[];\n"
        f"const unsigned char {symbol}[{len(blob)}] = {{\n  {items}{end}\n}};\n"
    )


def opencl_kernel(name="k", count=100, element="float"):
    return f"""__kernel void {name}(__global {element}* a, __global {element}* b) {{
  __local {element} tile[{count}];
  tile[get_local_id(0)] = a[get_global_id(0)];
  barrier(CLK_LOCAL_MEM_FENCE);
  b[get_global_id(0)] = tile[get_local_id(0) ^ 1];
}}
"""


def cuda_kernel(name="k", count=100, element="float"):
    return f"""extern "C" __global__ void {name}({element}* a, {element}* b) {{
  __shared__ {element} tile[{count}];
  tile[threadIdx.x] = a[threadIdx.x];
  __syncthreads();
  b[threadIdx.x] = tile[threadIdx.x ^ 1];
}}
"""


OPENCL = ("opencl", code_module(opencl_kernel(), ["k"]))
