import pytest

from kernelcheck.readers.binary import Region
from kernelcheck.readers.device_code import read_device_code


@pytest.mark.parametrize(
    ("text", "api"),
    [
        ("__kernel void k(__global int* a) // a comment\n{}", "opencl"),
        ("__attribute__((reqd_work_group_size(8, 1, 1))) kernel void k() {}", "opencl"),
        ("#define KERNEL __kernel\nKERNEL void k() {}", "opencl"),
        ("/* was:\n__global__ void k() { */\nkernel void k() {}", "opencl"),
        ("__launch_bounds__(256) __global__ void k(int* a) /* a comment */ {}", "cuda"),
        ("// kernel void k() {\n__global__ void k() {}", "cuda"),
        ("A __global__ function is a kernel (in CUDA).", None),
        ("int main() { return 0; }", None),
    ],
)
def test_the_language_is_told_from_the_code_and_not_from_comments(text, api):
    module = read_device_code(Region.of(text.encode()))
    assert (module and module.programs[0].api) == api
