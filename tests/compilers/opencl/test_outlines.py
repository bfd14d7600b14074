import pytest

from kernelcheck import RepairError
from kernelcheck.compilers.opencl.outlines import read_outline
from kernelcheck.tilings.epilogues import Parameter, Step, Total

BIASED = Step("+", (Total(), Parameter(3)))


def outline(ending, element="float"):
    parameters = ", ".join(f"__global {element}* {name}" for name in ("out", "x", "w", "bias"))
    return read_outline(f"""__kernel void k({parameters}) {{
      float sum[4], copy[4]; int i = get_local_id(0);
      sum[0] = 0.0f;
      for (int r = 0; r < 9; ++r) sum[0] = sum[0] + x[r] * w[r];
      {ending}
    }}""")


@pytest.mark.parametrize(
    ("ending", "tail"),
    [
        ("out[i] = sum[0];", Total()),
        ("copy[0] = bias[i]; out[i] = max(sum[0] + copy[0], 0.0f);", Step("max", (BIASED, 0.0))),
        (
            "vstore4(vload4(0, sum + 0) + (float4)(bias[i], bias[i], bias[i], bias[i]), 0, out + i);",
            BIASED,
        ),
        ("out[i] = fmin(sum[0], -1.0e+03f);", Step("min", (Total(), -1000.0))),
        ("float v; if (i < 3) { v = bias[i]; } else { v = 0.0f; } out[i] = sum[0] + v;", BIASED),
        (
            "float v; if (sum[0] < 9.0f) { v = sum[0]; } else { v = 9.0f; } out[i] = v;",
            Step("?", (Step("<", (Total(), 9.0)), Total(), 9.0)),
        ),
    ],
)
def test_the_tail(ending, tail):
    assert outline(ending).tail == tail


def test_half_tensors_with_a_float_sum():
    found = outline("out[i] = (half)sum[0];", "half")
    assert (found.dtype, found.total_dtype, found.output) == ("float16", "float32", 0)


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        ("sum[0] = min(sum[0], 1.0e+06f); out[i] = sum[0];", "uses min before"),
        (
            "copy[0] = min(x[i], 9.0f); sum[0] = sum[0] + copy[0]; out[i] = min(sum[0], 9.0f);",
            "uses min",
        ),
        (
            "float v; if (x[i] < bias[i]) { v = x[i]; } else { v = 0.0f; } sum[0] = sum[0] + v; out[i] = sum[0];",
            "uses <",
        ),
        ("out[i] = min(sum[0], bias[i]) + bias[i + 1];", "one tensor at two places"),
        ("out[i] = sum[0]; bias[i] = 0.0f;", "writes 2 tensors"),
        ("out[i] = x[i];", "does not come from one sum"),
        ("out[i] = sin(sum[0]);", "uses sin"),
    ],
)
def test_what_is_refused(ending, cause):
    with pytest.raises(RepairError, match=cause):
        outline(ending)


def test_parameters_that_old_releases_leave_untyped():
    source = """__kernel void k(__global void* x, __global void* out) {
      float sum[1]; sum[0] = sum[0] + ((__global float*)x)[0]; ((__global float*)out)[0] = sum[0]; }"""
    found = read_outline(source, "float32")
    assert (found.dtype, found.output, found.tail) == ("float32", 1, Total())
