import pytest

from kernelcheck.readers.binary import Region
from kernelcheck.readers.tvm.arguments import function_of, read_arguments
from tests.builders import old_hosts

FUNCTIONS = {
    "conv": [(1, 8, 18, 18), (16, 8, 5, 5), (1, 16, 1, 1), (1, 16, 14, 14), (1, 16, 14, 14)],
    "conv_1": [(1, 8, 18, 20), (8, 8, 5, 5), (1, 8, 14, 16)],
    "dense": [(1, 256), (10, 256), (10,), (1, 10)],
}


@pytest.mark.parametrize("triple", ["x86_64-linux-gnu", "aarch64-linux-gnu", "arm64-apple-macos11"])
@pytest.mark.parametrize("era", old_hosts.ERAS)
def test_each_function_gets_its_own_shapes_from_shared_strings(tmp_path, era, triple):
    functions = FUNCTIONS | {"open": [("n", 4), (4, "n")]}
    file = Region.of(old_hosts.host_object(tmp_path / "lib.o", functions, era, triple).read_bytes())
    found = {name: [each.shape for each in read_arguments(file, name)] for name in FUNCTIONS}
    assert found == FUNCTIONS
    assert (read_arguments(file, "open"), read_arguments(file, "absent")) == (None, None)


def test_a_signature_is_not_taken_for_that_of_a_longer_name():
    file = Region.of(
        b"\0fused_add(a: Tensor([9], int8))\0add(a: Tensor([T.int64(2), T.int64(3)], float16))\0"
        b"open(a: Tensor([n, 3], float32))\0scaled(a: Tensor([3], float32), by: float32)\0"
    )
    assert read_arguments(file, "add") == (((2, 3), "float16"),)
    assert (read_arguments(file, "open"), read_arguments(file, "scaled")) == (None, None)


def test_kernels_are_named_after_their_function():
    assert set(map(function_of, ["f_1_kernel0", "f_1_kernel", "f_1_kernel_12"])) == {"f_1"}
