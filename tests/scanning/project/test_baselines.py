import json

import pytest

import kernelcheck
from tests.builders.blobs import opencl_kernel

OLD = {"grows": 100, "failed": 9000, "shrinks": 200, "same": 10, "gone": 10}
NEW = {"grows": 9000, "failed": 9001, "shrinks": 100, "same": 10, "fresh": 9000}


def source(counts):
    return "".join(opencl_kernel(name, count) for name, count in counts.items())


@pytest.fixture
def builds(write):
    return write("old/k.cl", source(OLD)), write("new/kernels.cl", source(NEW))


@pytest.mark.parametrize("form", ["build", "utf-8", "utf-16", "sorted", "report"])
def test_what_grew_and_what_newly_fails(builds, run, write, form):
    baseline, new = builds
    text = run("scan", baseline, "--device", "apple-m1", "--format", "json")[1]
    if form == "report":
        baseline = kernelcheck.scan(baseline, "apple-m1")
    elif form == "sorted":
        baseline = write("old.json", json.dumps(json.loads(text), sort_keys=True, indent=8))
    elif form != "build":
        baseline = write("old.json", text.encode(form))
    report = kernelcheck.scan(new, "apple-m1", baseline=baseline)

    changes = [(each.name, each.before, each.after) for each in report.baseline.changes]
    assert changes == [("grows", 400, 36000), ("failed", 36000, 36004), ("shrinks", 800, 400)]
    assert (report.baseline.added, report.baseline.removed) == (("opencl:fresh",), ("opencl:gone",))
    assert {f.kernel: f.is_new for f in report.findings} == {
        "failed": False,
        "fresh": True,
        "grows": True,
    }


def test_the_text_puts_new_failures_first_and_old_ones_still_fail(builds, run):
    old, new = builds
    out = run("scan", new, "--device", "apple-m1", "--baseline", old)[1]
    assert out.index("(new)") < out.index("] failed in")
    assert "2 new errors, 2 kernels grew, 1 added, 1 removed" in " ".join(out.split())
    assert run("scan", old, "--device", "apple-m1", "--baseline", old)[0] == 1


def test_a_report_for_other_devices_cannot_say_what_is_new(builds):
    report = kernelcheck.scan(builds[1], "apple-m1", baseline=kernelcheck.scan(builds[0], "a100"))
    assert {each.is_new for each in report.findings} == {None}


def test_a_kernel_is_followed_when_another_file_comes_to_share_its_name(builds, write):
    write("new/more.cl", opencl_kernel("grows", 1))
    report = kernelcheck.scan(builds[1].parent, "apple-m1", baseline=builds[0])
    assert report.baseline.changes[0].kernel_id == "kernels.cl/opencl:grows"


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ('{"schema_version": 2}', "schema_version is 2"),
        ('{"schema_version": 1, "kernels": [', "truncated"),
        ('{"schema_version": 1, "repairs": []}', "is not a report of `scan"),
        ("kernelcheck: pass", "no known kind"),
    ],
)
def test_a_bad_baseline(builds, write, content, said):
    with pytest.raises(kernelcheck.InputError, match=said):
        kernelcheck.scan(builds[1], "apple-m1", baseline=write("old.json", content))


def test_a_kernel_that_is_asked_about_may_be_new(builds):
    report = kernelcheck.scan(builds[1], "apple-m1", kernel="fresh", baseline=builds[0])
    assert report.baseline.added == ("opencl:fresh",)


def test_one_files_failure_is_not_taken_for_anothers(write, tmp_path):
    for name in ("old/a.cl", "new/a.cl", "new/b.cl"):
        write(name, "oops;\n" + source({"one": 1, "two": 1}))
    report = kernelcheck.scan(tmp_path / "new", "apple-m1", baseline=tmp_path / "old")
    assert [each.is_new for each in report.findings] == [False, True]
