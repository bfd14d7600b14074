from kernelcheck.support import names


def test_only_mangled_names_change():
    given = ["_Z4gemmILi64EfEvPT0_", "plain", "i", "_Z", "_Zbad\0"]
    assert list(names.readable_names(given).values()) == ["gemm<64, float>(float*)", *given[1:]]


def test_a_name_that_expands_without_end_stays_as_it_is(monkeypatch):
    monkeypatch.setattr(names, "_TIME_LIMIT_SECONDS", 1)
    # Each parameter is a pair of the one before it.
    pairs = "".join(f"S_IS{digit}_S{digit}_E" for digit in "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")
    bomb = f"_Z1f1PIiiE{pairs}"
    short = "_Z1f1PIiiES_IS0_S0_E"
    assert names.readable_names([short]) == {short: "f(P<int, int>, P<P<int, int>, P<int, int>>)"}
    assert names.readable_names([bomb]) == {bomb: bomb}
