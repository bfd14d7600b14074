import pytest

from kernelcheck.readers.binary import DamagedError
from kernelcheck.readers.nvidia.ptx import declared_usages, read_ptx

TEXT = """// .target sm_20 in a comment {
.version 8.0
.target texmode_independent, sm_90a
.extern .shared .align 16 .b8 dynamic[];
.shared .v4 .f32 table[2][3];
.shared .u16 unnamed[9];
.func (.param .b32 result) helper(.param .b32 a);
.func (.param .b32 result) helper(.param .b32 a) { mov.u32 %r1, table; }
.visible .entry first(.param .u64 out) .maxntid 64, 1, 1 {
    .shared .align 8 .b8 _ZZ5firstE4tile[80];
    { mov.u32 %r1, _ZZ5firstE4tile; ld.shared .u32 %r2, [%r1]; }
    mov.u32 %r1, dynamic;
    call.uni (value), helper, (argument);
}
.visible .entry second() { .shared .b8 _ZZ5firstE4tile[7]; ret; }
"""


def test_the_target_is_found_among_its_modifiers():
    assert str(read_ptx(TEXT).architecture) == "sm_90a"


def test_a_kernel_has_the_static_buffers_that_it_or_its_callees_name():
    found = {
        kernel: [(b.name, b.size_bytes, b.alignment_bytes) for b in usage.buffers]
        for kernel, usage in declared_usages(TEXT).items()
    }
    assert found == {"first": [("table", 96, 16), ("tile", 80, 8)], "second": []}


@pytest.mark.parametrize("last_words", ["call.uni", ".param .u64", "entry second", ".maxntid 64"])
def test_text_that_stops_early_is_damaged(last_words):
    with pytest.raises(DamagedError, match="middle of a function"):
        read_ptx(TEXT[: TEXT.index(last_words) + len(last_words)])
