import pytest

import kernelcheck
from tests.builders import nvidia


def hungry_kernel(live_values, directive=""):
    """Volatile loads must all come before the first store, so each holds a register."""
    loads = "".join(f"ld.volatile.global.u32 %r{n}, [%rd1+{4 * n}];" for n in range(live_values))
    stores = "".join(f"st.volatile.global.u32 [%rd1], %r{n};" for n in range(live_values))
    return f""".version 8.0\n.target sm_50\n.address_size 64
        .visible .entry k(.param .u64 p) {directive} {{
            .reg .b32 %r<{live_values}>; .reg .b64 %rd1; ld.param.u64 %rd1, [p];
            {loads} {stores} ret;
        }}"""


@pytest.fixture(scope="module")
def with_registers(tmp_path_factory):
    """PTX files with no launch bounds, by the registers that cuobjdump says they take on a TX2."""
    folder = tmp_path_factory.mktemp("registers")
    # Left alone, ptxas takes all of the next multiple of 8.
    texts = {count: hungry_kernel(count - 3, f".maxnreg {count}") for count in (32, 33, 35)}
    cubins = (nvidia.cubin(folder / f"{n}.cubin", text, "sm_62") for n, text in texts.items())
    return {nvidia.resource_usage(path)["k"][0]: path.with_suffix(".ptx") for path in cubins}


def judged(path, device, **sizes):
    return [
        (f.severity, f.rule, f.used, f.limit)
        for f in kernelcheck.scan(path, device, **sizes).findings
    ]


def test_35_registers_and_1024_threads_fail_on_a_tx2_and_pass_on_a_gtx_1080(with_registers):
    report = kernelcheck.scan(with_registers[35], ["jetson-tx2", "gtx-1080"], block=1024)
    assert [device.verdict for device in report.devices] == ["fail", "pass"]
    assert [(k.registers, k.headroom[0].max_threads_per_block) for k in report.kernels] == [
        (35, 768),
        (35, 1024),
    ]
    (finding,) = report.findings
    assert (finding.rule, finding.used, finding.limit) == ("registers", 40960, 32768)
    assert "at most 768 threads" in finding.remedy


@pytest.mark.parametrize(
    ("registers", "threads", "expected"),
    [
        (32, 1024, []),
        (33, 1024, [("error", "registers", 40960, 32768)]),
        (33, 768, []),
        (33, 769, [("error", "registers", 35840, 32768)]),
    ],
)
def test_a_blocks_registers_at_the_limit_and_past_it(with_registers, registers, threads, expected):
    assert judged(with_registers[registers], "jetson-tx2", block=threads) == expected


@pytest.mark.parametrize(("limit", "expected"), [(35, []), (34, [("error", "registers", 35, 34)])])
def test_a_threads_registers_at_the_limit_and_past_it(with_registers, write, limit, expected):
    profile = f'format_version = 1\nextends = "jetson-tx2"\ncuda.registers_per_thread = {limit}'
    assert judged(with_registers[35], write("d.toml", profile)) == expected


def test_a_spill_is_a_warning(write):
    ((severity, rule, used, _),) = judged(write("k.ptx", hungry_kernel(60, ".maxnreg 32")), "a100")
    assert (severity, rule, used >= 4 * (60 - 32)) == ("warning", "register-spill", True)
