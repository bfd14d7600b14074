import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from kernelcheck import scan
from kernelcheck.compilers.cuda.toolkits import Toolkit
from tests.builders import nvidia
from tests.builders.blobs import cuda_kernel, opencl_kernel
from tests.builders.reports import found, sizes

pytestmark = pytest.mark.slow

posix_only = pytest.mark.skipif(os.name != "posix", reason="a shell script stands in for ptxas")
PTX = nvidia.ptx({"before": 8, "cursed": 8, "after": 60000})
# Each macro doubles the last, so expanding the final one never ends.
ENDLESS = "#define M0 +0\n" + "".join(f"#define M{n + 1} M{n} M{n}\n" for n in range(60))


def faulty_toolkit(write, fault):
    script = write(
        "kit/bin/ptxas",
        f'#!/bin/sh\nif grep -qs cursed code.ptx; then {fault}; fi\nexec {nvidia.PTXAS[13]} "$@"\n',
    )
    script.chmod(0o755)
    return Toolkit((script.parent.parent,))


def is_running(pid_file):
    status = Path("/proc", pid_file.read_text().strip(), "stat")
    for _ in range(100):
        if not status.exists() or ") Z " in status.read_text():
            return False
        time.sleep(0.1)
    return True


@posix_only
@pytest.mark.usefixtures("cache_folder")
@pytest.mark.parametrize("fault", ["kill -SEGV $$", "exit 0", "sleep 600 & echo $! > {pid}; wait"])
def test_a_failing_ptxas_costs_one_kernel(write, use_toolkits, fault):
    pid = write("pid", "none")
    use_toolkits([faulty_toolkit(write, fault.format(pid=pid))])
    report = scan(PTX, "a100", time_limit_seconds=3)
    assert sizes(report) == {"before": 8, "cursed": None, "after": 60000}
    assert [(f.severity, f.kernel) for f in report.findings] == [
        ("error", "after"),
        ("unchecked", "cursed"),
    ]
    assert not is_running(pid)


def test_a_clang_that_crashes_costs_one_kernel(cache_folder):
    deep = "kernel void cursed(global int* a) { a[0] = " + "- " * 200_000 + "1; }\n"
    report = scan(opencl_kernel("before") + deep + opencl_kernel("after"), "a100")
    assert sizes(report) == {"before": 400, "cursed": None, "after": 400}
    assert found(report) == [("unchecked", "unsupported")]
    assert not cache_folder.exists()


def test_an_nvrtc_that_hangs_costs_one_kernel():
    source = ENDLESS + cuda_kernel("before") + cuda_kernel("cursed", "1 M60") + cuda_kernel("after")
    report = scan(source, "a100", time_limit_seconds=4)
    assert sizes(report) == {"before": 400, "cursed": None, "after": 400}
    assert "did not finish in 4 s" in report.findings[0].message


@posix_only
@pytest.mark.parametrize("signal", [2, 15])
def test_stopping_the_command_stops_its_compilers(write, tmp_path, signal):
    pid = tmp_path / "pid"
    (root,) = faulty_toolkit(write, f"echo $$ > {pid}; sleep 600").roots
    code = (
        "import signal, pathlib; from kernelcheck.compilers.cuda import toolkits as t;"
        "signal.signal(2, signal.default_int_handler);"
        f"t.find_toolkits = lambda: [t.Toolkit((pathlib.Path({str(root)!r}),))];"
        "from kernelcheck.cli.main import run; run()"
    )
    child = subprocess.Popen(
        [sys.executable, "-c", code, "scan", write("k.ptx", PTX), "--device", "a100"]
    )
    while child.poll() is None and not (pid.exists() and pid.read_text()):
        time.sleep(0.05)
    child.send_signal(signal)
    assert (child.wait(60), is_running(pid)) == (128 + signal, False)
