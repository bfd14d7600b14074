import re
from pathlib import Path

import pocl_binary_distribution
import pytest

from kernelcheck import Rule, Severity
from kernelcheck.compilers.opencl.measure import measure_opencl
from kernelcheck.vocabulary.limits import Extensions
from tests.builders.blobs import opencl_kernel

FP16 = frozenset({"cl_khr_fp16"})
TVM_HALF_PREAMBLE = """#ifdef cl_khr_fp16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#elif defined(cl_amd_fp16)
#pragma OPENCL EXTENSION cl_amd_fp16 : enable
#else
#error "Half precision floating point not supported"
#endif
"""


def outcome(source, extensions=None):
    measurement = measure_opencl(source, extensions or Extensions())
    sizes = {usage.kernel: usage.static_shared_bytes for usage in measurement.usages}
    return sizes, [(problem.rule, problem.severity) for problem in measurement.problems]


def test_each_kernel_is_measured_on_its_own_and_prototypes_are_not_kernels():
    source = "__kernel void absent(__global int* a);\nint helper(void) { return 1; }\n"
    source += opencl_kernel("a", 10) + opencl_kernel("b", 20)
    assert outcome(source) == ({"a": 40, "b": 80}, [])


def test_a_kernel_that_calls_another_takes_on_its_buffers():
    source = opencl_kernel("inner") + "kernel void outer(global float* a) { inner(a, a); }"
    assert outcome(source) == ({"inner": 400, "outer": 400}, [])


@pytest.mark.parametrize(
    ("extensions", "problems"),
    [
        (Extensions(present=FP16), []),
        (Extensions(absent=FP16), [(Rule.EXTENSION, Severity.ERROR)]),
        (Extensions(), [(Rule.EXTENSION, Severity.UNCHECKED)]),
    ],
)
def test_half_needs_the_devices_extension_and_is_measured_either_way(extensions, problems):
    source = TVM_HALF_PREAMBLE + opencl_kernel(element="half")
    assert outcome(source, extensions) == ({"k": 200}, problems)


def test_loading_halves_needs_no_extension():
    source = "kernel void k(global half* a, global float* b) { b[0] = vload_half(0, a); }"
    assert outcome(source, Extensions(absent=FP16)) == ({"k": 0}, [])


@pytest.mark.parametrize("name", ["cl_khr_fp64", "cl_qcom_made_up"])
def test_extension_macros_are_the_devices(name):
    source = f"#ifdef {name}\n#define N 20\n#else\n#define N 10\n#endif\n" + opencl_kernel(
        count="N"
    )
    assert outcome(source, Extensions(present=frozenset({name}))) == ({"k": 80}, [])
    assert outcome(source, Extensions(absent=frozenset({name}))) == ({"k": 40}, [])
    assert outcome(source)[1] == [(Rule.EXTENSION, Severity.UNCHECKED)]


def test_an_error_names_its_kernel_and_the_others_are_still_measured():
    source = opencl_kernel("good") + "kernel void bad(global int* a) {\n a[0] = missing; }"
    (problem,) = measure_opencl(source, Extensions()).problems
    assert (problem.kernel, problem.severity) == ("bad", Severity.ERROR)
    assert "line 8: use of undeclared identifier 'missing'" in problem.reason
    assert outcome(source)[0] == {"good": 400}


@pytest.mark.parametrize(
    "statement",
    ["a[0] = qcom_get_physical_sub_group_id();", "a[0] = work_group_reduce_add(a[1]);"],
)
def test_what_only_the_device_may_know_is_unchecked_and_no_error(statement):
    source = f"kernel void k(global int* a) {{ {statement} }}"
    assert outcome(source)[1] == [(Rule.UNSUPPORTED, Severity.UNCHECKED)]


def test_source_can_read_no_file(write, monkeypatch):
    header = write("size.h", "#define N 10\n")
    monkeypatch.chdir(header.parent)
    for name in (header, header.name):
        source = f'#include "{name}"\n' + opencl_kernel(count="N")
        assert outcome(source) == ({}, [(Rule.UNSUPPORTED, Severity.UNCHECKED)])


def test_the_prelude_has_the_constants_of_clangs_own_header():
    header = next(Path(pocl_binary_distribution.__file__).parent.rglob("opencl-c-base.h"))
    pattern = r"#define ((?:M|FLT|DBL|HALF|U?CHAR|SCHAR|U?SHRT|U?INT|U?LONG|FP|HUGE)_\w+)"
    names = set(re.findall(pattern, header.read_text()))
    assert len(names) > 80
    body = "".join(f"a[0] += {name};" for name in sorted(names))
    source = f"{TVM_HALF_PREAMBLE} kernel void k(global double* a) {{ {body} }}"
    assert outcome(source, Extensions(present=FP16 | {"cl_khr_fp64"})) == ({"k": 0}, [])


@pytest.mark.parametrize("test", ["if __OPENCL_VERSION__ >= 200", "ifdef __NV_CL_C_VERSION"])
def test_a_size_that_depends_on_the_drivers_own_macros_is_unchecked(test):
    source = f"#{test}\n#define N 20000\n#else\n#define N 100\n#endif\n"
    assert outcome(source + opencl_kernel(count="N"))[1] == [(Rule.UNSUPPORTED, Severity.UNCHECKED)]
    assert outcome(source + opencl_kernel()) == ({"k": 400}, [])


def test_a_required_size_on_the_prototype_alone():
    source = "kernel __attribute__((reqd_work_group_size(64, 64, 1))) void k(global int* a);\n"
    (usage,) = measure_opencl(source + "kernel void k(global int* a) {}", None).usages
    assert usage.required_block == (64, 64, 1)
