import json
import shutil

import pytest
from tvm import te, topi

import kernelcheck
from tests.builders import databases, schedules

pytestmark = pytest.mark.slow

RECORDS = "database_tuning_record.json"
MODULE = schedules.module(
    conv=schedules.conv((1, 32, 16, 16), (32, 32, 3, 3), tail=schedules.bias_relu),
    dense=schedules.plain(topi.nn.dense, (64, 96), (128, 96)),
)


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    return databases.tune([MODULE["conv"], MODULE["dense"]], tmp_path_factory.mktemp("a100"), 8)


def verdict(folder, device, api="opencl"):
    return kernelcheck.scan(schedules.build(databases.applied(MODULE, folder), api), device).verdict


def lines(folder):
    return (folder / RECORDS).read_text().splitlines()


def test_tvm_applies_new_records_where_none_of_an_a100s_fits(tuned, small_device, tmp_path):
    device, before = small_device(shared_bytes=512, threads=16), lines(tuned)
    report = kernelcheck.retune(tuned, device, tmp_path / "fixed")

    assert [repair.strategy for repair in report.repairs] == ["tiled", "tiled"]
    assert [json.loads(line)[1][1] for line in lines(tmp_path / "fixed")] == [[1e9], [1e9]]
    assert (verdict(tuned, device), verdict(tmp_path / "fixed", device)) == ("fail", "pass")
    assert lines(tuned) == before


def test_only_records_that_beat_the_best_that_fits_are_dropped(tuned, small_device, tmp_path):
    device = small_device(shared_bytes=16384, threads=64, api="cuda")
    report = kernelcheck.retune(tuned / RECORDS, device, tmp_path)

    assert (report.api, {repair.strategy for repair in report.repairs}) == ("cuda", {"recorded"})
    assert set(lines(tmp_path)) < set(lines(tuned))
    assert {lines(tuned)[7], lines(tuned)[-1]} <= set(lines(tmp_path))
    assert verdict(tmp_path, device, "cuda") == "pass"


def test_one_that_fits_loses_only_a_line_cut_short(tuned, tmp_path):
    copy = shutil.copytree(tuned, tmp_path / "copy")
    (copy / RECORDS).write_bytes("\r\n".join([*lines(tuned), "", lines(tuned)[0][:50]]).encode())
    report = kernelcheck.retune(copy, "a100", tmp_path / "fixed", api="opencl")
    assert (len(report.unchanged), lines(tmp_path / "fixed")) == (2, lines(tuned))


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        (RECORDS, "[0,", "[9,", "line 1 is no tuning record: it is for workload 9"),
        (RECORDS, "[0,", "[0,,", "line 1 is damaged"),
        (RECORDS, "GetSBlock", "GetBlock", "does not load the database"),
        ("database_workload.json", ',"', ',"AAAA', "does not load the database"),
    ],
)
def test_damage_is_named(tuned, tmp_path, name, old, new, cause):
    copy = shutil.copytree(tuned, tmp_path / "copy")
    (copy / name).write_text((copy / name).read_text().replace(old, new))
    with pytest.raises(kernelcheck.KernelcheckError, match=cause):
        kernelcheck.retune(copy, "mali-g610", tmp_path / "fixed")
    assert not (tmp_path / "fixed").exists()


def test_a_workload_keeps_the_names_that_its_traces_may_use(tmp_path):
    data, weight = te.placeholder((64, 96), name="gpu_0/data"), te.placeholder((128, 96))
    function = te.create_prim_func([data, weight, topi.nn.dense(data, weight)])
    folder = databases.tune([function], tmp_path / "a100", 1)
    assert kernelcheck.retune(folder, "a100", tmp_path / "fixed", api="opencl").repairs == ()
    before, after = (each / "database_workload.json" for each in (folder, tmp_path / "fixed"))
    assert before.read_bytes() == after.read_bytes()


def test_the_output_is_another_folder(tuned, tmp_path):
    with pytest.raises(kernelcheck.UsageError, match="overwrite an input"):
        kernelcheck.retune(tuned, "a100", tuned)
    with pytest.raises(kernelcheck.UsageError, match="name a folder"):
        kernelcheck.retune(tuned, "a100", tmp_path / "fixed.so")
