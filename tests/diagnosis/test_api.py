import io
import json
import re
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kernelcheck import UsageError, explain
from kernelcheck.diagnosis import matching
from tests.builders import nvidia

LAUNCH = "\n grid=({}),  block=({})\n// func_name=fused_k0\n// CUDA Source\n"
MESSAGES = {
    "OpenCL build error for device=00000243ptxas error : Entry function 'fused_k0' uses too much "
    "shared data (0xc9c4 bytes, 0xc000 max)": ("shared-memory", "fused_k0", 51652, 49152),
    "uses too much shared data (0x4010 bytes + 0x10 bytes system, 0x4000 max)": (
        "shared-memory",
        None,
        16416,
        16384,
    ),
    "out of resource: shared memory, Required: 81920, Hardware limit: 65536. Reduce": (
        "shared-memory",
        None,
        81920,
        65536,
    ),
    "out of resource: shared memoryRequired: 81920Hardware limit: 65536": (
        "shared-memory",
        None,
        81920,
        65536,
    ),
    "out of resource: triton_mm Required: 81920 Hardware limit:65536": (
        "shared-memory",
        "triton_mm",
        81920,
        65536,
    ),
    "out of resource: threads, Required: 2048, Hardware limit: 1024": (
        "threads-per-block",
        None,
        2048,
        1024,
    ),
    "Failed to set the allowed dynamic shared memory size to 196608": (
        "shared-memory",
        None,
        196608,
        None,
    ),
    "Shared memory size limit exceeded: requested 4194304, available: 101376": (
        "shared-memory",
        None,
        4194304,
        101376,
    ),
    "local memory (204850) exceeds limit (65536) in function 'k'": (
        "shared-memory",
        "k",
        204850,
        65536,
    ),
    "local memory limit exceeded (72900) in k": ("shared-memory", "k", 72900, None),
    "OpenCL Error, code=-54: CL_INVALID_WORK_GROUP_SIZE": ("threads-per-block", None, None, None),
    "OpenCL Error, code=-5: CL_OUT_OF_RESOURCES": (None, None, None, None),
    "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES" + LAUNCH.format("1,1,1", "1024,1,1"): (
        "registers",
        "fused_k0",
        None,
        None,
    ),
    "CUDA_ERROR_INVALID_VALUE" + LAUNCH.format("8,1,150000", "4,4,1"): (
        "grid-size",
        "fused_k0",
        150000,
        65535,
    ),
    "CUDA_ERROR_INVALID_VALUE" + LAUNCH.format("8,1,1", "4,4,1"): (None, "fused_k0", None, None),
    "uses too much parameter space (0x1450 bytes, 0x1100 max)": (
        "parameter-size",
        None,
        5200,
        4352,
    ),
    "Formal parameter space overflowed (4096 bytes max)": ("parameter-size", None, None, 4096),
    "File uses too much global constant data (0x10018 bytes, 0x10000 max)": (
        "constant-memory",
        None,
        65560,
        65536,
    ),
    "CUDA_ERROR_NO_BINARY_FOR_GPU": ("kernel-image", None, None, None),
    "no kernel image is available for execution on the device": ("kernel-image", None, None, None),
    "Unsupported .version 8.6; current version is '8.4'": ("ptx-version", None, None, None),
    "the provided PTX was compiled with an unsupported toolchain": (
        "ptx-version",
        None,
        None,
        None,
    ),
    "CUDA_ERROR_UNSUPPORTED_PTX_VERSION": ("ptx-version", None, None, None),
    "cuModuleLoadData(&(m[0]), data_.c_str()) failed with error: CUDA_ERROR_INVALID_PTX": (
        None,
        None,
        None,
        None,
    ),
    "cuModuleLoadData(&(m[0]), data_.c_str()) failed with error: CUDA_ERROR_UNKNOWN": (
        None,
        None,
        None,
        None,
    ),
    "ld: lib.o: Relocations in generic ELF (EM: 183)\nFile in wrong format": (
        "host-architecture",
        None,
        None,
        None,
    ),
    "ld: cannot find -lcuda": ("missing-library", None, None, None),
    "Binary was created using cuda but a loader of that name is not": (
        "missing-library",
        None,
        None,
        None,
    ),
    "Library binary was created using {opencl} but a loader of that name": (
        "missing-library",
        None,
        None,
        None,
    ),
    "version `GLIBC_2.34' not found (required by ./m.so)": ("symbol-version", None, None, None),
    "OSError: exception: access violation reading 0x0000000000000000": (
        "compilation",
        None,
        None,
        None,
    ),
}
NOISE = '  File "/x/build.py", line 12, in main\n    run(SELF, RAM: 16)\n' * 50


def wrapped(text, width=23):
    return "\n".join(
        textwrap.fill(line, width, break_long_words=False) for line in text.split("\n")
    )


UNTIDY = {
    "plain": lambda text: text,
    "buried": lambda text: f"{NOISE}TVMError{text}\n{NOISE}",
    "wrapped": wrapped,
    "stamped": lambda text: re.sub("(?m)^", "2024-03-01T10:20:30.1234567Z [rank0] ", wrapped(text)),
    "coloured": lambda text: text.replace(" ", "\x1b[0;31m "),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "code-page": lambda text: f"错误 {text}".encode("gbk"),
}


def gist(log):
    return [(each.rule, each.kernel, each.used, each.limit) for each in explain(log)]


@pytest.mark.parametrize("form", UNTIDY)
def test_every_message_in_every_form(form):
    assert {text: gist(UNTIDY[form](text)) for text in MESSAGES} == {
        text: [g] for text, g in MESSAGES.items()
    }


def test_a_console_may_wrap_at_any_character_and_a_chunk_may_end_at_any(monkeypatch):
    text, expected = next(iter(MESSAGES.items()))
    monkeypatch.setattr(matching, "_CHUNK_CHARACTERS", 50)
    for position in range(len(text)):
        assert gist(f"{'.' * position}{text[:position]}\n{text[position:]}") == [expected], position


@pytest.mark.parametrize("encoding", ["utf-8", "gbk", "utf-16"])
def test_a_linker_that_speaks_chinese(encoding):
    (found,) = explain("ld: lib.o: 普通ELF重定位\uff08M: 183\uff09\n".encode(encoding))
    assert ("aarch64" in found.message, "CUDA version is not" in found.message) == (True, True)


def test_hundreds_of_undefined_references_are_a_few_libraries():
    log = "ld: warning: libcudnn.so.8, needed by lib/libnvinfer.so, not found (try using -rpath)\n"
    for n in range(200):
        symbols = (
            f"cudnnF{n}@libcudnn.so.8",
            f"cudnnG{n}",
            f"cudaF{n}@libcudart.so.10.2",
            f"nvrtcF{n}",
            f"odd{n}",
        )
        log += "".join(f"lib/libnvinfer.so: undefined reference to `{each}'\n" for each in symbols)
    messages = [each.message for each in explain(log)]
    assert [message.split()[0] for message in messages] == [
        "libcudnn.so.8",
        "libcudart.so.10.2",
        "libnvrtc.so",
    ]
    assert all(word in messages[0] for word in ("libnvinfer.so", "400", "cuDNN"))


def test_what_the_log_leaves_out_is_worked_out():
    assert (
        "sm_90, sm_100"
        in explain("Failed to set the allowed dynamic shared memory size to 196608")[0].message
    )
    registers = explain("CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES" + LAUNCH.format("1,1,1", "1024,1,1"))[
        0
    ].message
    assert "64 on most GPUs, and 32 on a Jetson" in registers


def test_the_module_tells_which_cause(write):
    log = "cuModuleLoadData(x) failed with error: CUDA_ERROR_INVALID_PTX"
    (large,) = explain(log, module=write("a.ptx", nvidia.ptx({"k": 51652})), devices="gtx-1080")
    assert (large.rule, large.kernel, large.used) == ("shared-memory", "k", 51652)
    newer = write("b.ptx", nvidia.ptx({"k": 8}, "sm_75"))
    assert explain(log, module=newer, devices="gtx-1080")[0].rule == "kernel-image"
    (still_open,) = explain(log, module=newer, devices="a100")
    assert (still_open.rule, "no such error" in still_open.message) == (None, True)
    with pytest.raises(UsageError):
        explain(log, module=newer)


def test_the_command(run, write, monkeypatch, tmp_path):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(next(iter(MESSAGES)).encode())))
    status, out, _ = run("explain", "--device", "gtx-1080")
    assert (status, "51,652 B" in out, "scan MODULE --device gtx-1080" in out) == (0, True, True)
    assert run("explain", write("log", NOISE))[:2] == (3, "Nothing in this log was recognised.\n")
    assert json.loads(run("explain", tmp_path / "log", "--format", "json")[1])["diagnoses"] == []
    assert run("explain", tmp_path / "absent")[0] == 2


@given(
    st.sampled_from(sorted(MESSAGES)),
    st.integers(0, 120),
    st.integers(0, 8),
    st.text("0x9,. \n'", max_size=4),
)
def test_a_mangled_message_raises_nothing(text, start, length, patch):
    assert all(
        each.message and each.remedy
        for each in explain(text[:start] + patch + text[start + length :])
    )
