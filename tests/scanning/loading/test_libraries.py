import json
import re
import shutil
import subprocess
import sysconfig
import tarfile
from pathlib import Path

import pytest

from kernelcheck import scan
from kernelcheck.scanning.loading.bundled_libraries import Shipment
from kernelcheck.scanning.loading.loader import Loader
from kernelcheck.scanning.loading.sysroot import Sysroot
from kernelcheck.vocabulary.origins import Origin
from tests.builders.binaries import data_object, zipped
from tests.builders.libraries import library
from tests.builders.reports import found

MULTIARCH = "usr/lib/aarch64-linux-gnu"
MISSING = [("error", "missing-library")]


@pytest.fixture
def root(tmp_path):
    (tmp_path / "root").mkdir()
    return tmp_path / "root"


def check(path, root):
    return scan(path, "jetson-tx2", sysroot=root)


def test_a_cross_build_whose_dependency_needs_what_the_sysroot_lacks(tmp_path, root):
    names = ["libcudnn.so.8", "libcudart.so.10.2", "libnvrtc.so.10.2"]
    absent = [
        library(tmp_path / "elsewhere" / name)
        for name in (*names, "libcuda.so.1", "libnvdla_compiler.so")
    ]
    model = library(
        tmp_path / "libmodel.so", [library(root / MULTIARCH / "libnvinfer.so.8", absent)]
    )
    report = check(model, root)
    assert found(report) == MISSING * 3
    for finding, name, component in zip(
        report.findings, names, ["cuDNN", *["CUDA toolkit"] * 2], strict=True
    ):
        assert f"libnvinfer.so.8 needs {name}" in finding.message
        assert (component in finding.remedy, "-rpath-link" in finding.remedy) == (True, True)


@pytest.mark.parametrize(
    ("place", "triple", "said"),
    [
        (f"{MULTIARCH}/libcudart.so.10.2", "x86_64-linux-gnu", "only for x86_64"),
        (f"{MULTIARCH}/libcudart.so.11.0", "aarch64-linux-gnu", "only libcudart.so.11.0"),
        (
            "usr/local/cuda/lib64/stubs/libcudart.so.10.2",
            "aarch64-linux-gnu",
            "only a link-time stub",
        ),
        (
            "usr/local/cuda/lib64/libcudart.so.10.2",
            "aarch64-linux-gnu",
            "-rpath-link,{root}/usr/local/cuda/lib64",
        ),
    ],
)
def test_a_library_that_is_nearly_there(tmp_path, root, place, triple, said):
    library(root / place, triple=triple)
    (finding,) = check(
        library(tmp_path / "libm.so", [library(tmp_path / "x/libcudart.so.10.2")]), root
    ).findings
    assert said.format(root=root) in finding.message + finding.remedy


def test_configuration_and_absolute_links_stay_inside_the_sysroot(tmp_path, root, write):
    real = library(root / "usr/local/cuda-10.2/lib64/libcudart.so.10.2")
    (root / "usr/local/cuda").symlink_to("/usr/../../usr/local/cuda-10.2")
    write("root/etc/ld.so.conf", "include ld.so.conf.d/*.conf\ninclude /etc/ld.so.conf\n")
    write("root/etc/ld.so.conf.d/cuda.conf", "# CUDA\r\n/usr/local/cuda/lib64 # here\r\n")
    model = library(tmp_path / "libm.so", [real])
    assert check(model, root).verdict == "pass"
    outside = real.rename(tmp_path / real.name)
    real.symlink_to(outside)
    assert found(check(model, root)) == MISSING


@pytest.mark.parametrize(
    ("tags", "expected"), [("disable", []), ("enable", [("warning", "missing-library")])]
)
def test_rpath_reaches_further_down_than_runpath(tmp_path, root, tags, expected):
    middle = library(
        tmp_path / "app/deps/libmiddle.so", [library(tmp_path / "app/deps/libdeep.so")]
    )
    options = ["-rpath=$ORIGIN/deps", f"--{tags}-new-dtags"]
    top = library(tmp_path / "app/libtop.so", [middle], options=options)
    assert [rule for _, rule in found(check(top, root))] == [rule for _, rule in expected]
    wheel = zipped({str(p.relative_to(tmp_path)): p.read_bytes() for p in top.parent.rglob("*.so")})
    assert [
        (f.severity, f.rule) for f in check(wheel, root).findings if "top" in f.member
    ] == expected


def test_a_run_path_to_the_drivers_stub(tmp_path, root):
    stub = library(root / "cuda/stubs/libcuda.so.1")
    assert check(library(tmp_path / "liba.so", [stub]), root).verdict == "pass"
    (finding,) = check(
        library(tmp_path / "libb.so", [stub], options=["-rpath=/cuda/stubs"]), root
    ).findings
    assert "link-time stub" in finding.message


def packed(folder):
    with tarfile.open(folder.with_suffix(".tar"), "w") as archive:
        archive.add(folder, ".")
    return folder.with_suffix(".tar")


@pytest.mark.parametrize("pack", [Path, packed])
def test_a_stub_among_the_scanned_files_supplies_nothing(tmp_path, root, pack):
    stub = library(tmp_path / "app/stubs/libcublas.so.11")
    library(tmp_path / "app/libmodel.so", [stub], options=["-rpath=$ORIGIN"])
    app = tmp_path / "app"
    assert found(scan(pack(app), "jetson-tx2", jetpack="4.6")) == MISSING
    reports = [check(pack(app), root)]
    (app / stub.name).symlink_to(f"stubs/{stub.name}")
    for report in (*reports, check(pack(app), root)):
        assert found(report) == MISSING
        assert "link-time stub" in report.findings[0].message


def test_a_link_to_a_stub_in_the_sysroot(tmp_path, root):
    stub = library(root / "lib/stubs/libcublas.so.10")
    (root / "lib" / stub.name).symlink_to(f"stubs/{stub.name}")
    assert found(check(library(tmp_path / "libmodel.so", [stub]), root)) == MISSING


def test_links_inside_a_tar_are_followed(tmp_path, root):
    app = tmp_path / "app"
    needed = library(app / "lib/libdep.so.1")
    library(app / "libmodel.so", [needed], options=["-rpath=$ORIGIN/lib64"])
    needed.rename(app / "lib/libdep.so.1.2.3")
    (app / "lib64").symlink_to("lib")
    needed.symlink_to("libdep.so.1.2")
    assert found(check(packed(app), root)) == [("warning", "missing-library")]
    (app / "lib/libdep.so.1.2").symlink_to("libdep.so.1.2.3")
    assert found(check(packed(app), root)) == []


@pytest.mark.parametrize(
    ("name", "device", "expected"),
    [
        ("libcuda.so.1", "a100", []),
        ("libcuda.so.1", "adreno-650", MISSING),
        ("libcuda.so.1", "gfx942", MISSING),
        ("libnvdla_compiler.so", "jetson-agx-xavier", []),
        ("libnvdla_compiler.so", "a100", MISSING),
    ],
)
def test_a_device_supplies_only_its_own_drivers_libraries(tmp_path, root, name, device, expected):
    model = library(tmp_path / "libmodel.so", [library(tmp_path / name)])
    assert found(scan(model, device, host="aarch64", sysroot=root)) == expected


def test_a_profile_may_not_say_whether_there_is_a_cuda_driver(tmp_path, root, write):
    profile = write("d.toml", "format_version = 1\n[opencl]\nconstant_bytes = 1")
    model = library(tmp_path / "libmodel.so", [library(tmp_path / "libcuda.so.1")])
    report = scan(model, profile, host="aarch64", sysroot=root)
    assert found(report) == [("unchecked", "missing-library")]


@pytest.mark.parametrize(
    ("files", "severity"),
    [
        ({"lib/libc.so.6": "aarch64"}, None),
        ({"lib/libc.so.6": "x86_64"}, "error"),
        ({"opt/libown.so": "x86_64"}, "error"),
        ({"lib/libc.so.6": "armv7", "lib64/libc.so.6": "aarch64"}, None),
        ({"bin/sh": "x86_64", "usr/aarch64-linux-gnu/lib/libc.so.6": "aarch64"}, "error"),
        ({"lib/libc.so.6": "x86_64", "lib64/libc.so.6": "aarch64"}, "unchecked"),
        ({}, "unchecked"),
    ],
)
def test_a_sysroot_gives_the_host(tmp_path, root, files, severity):
    for place, processor in files.items():
        library(root / place, triple=f"{processor}-linux-gnu")
    code = data_object(tmp_path / "a.o", "aarch64-linux-gnu", {"x": b"1"})
    for path in (code, library(tmp_path / "libmodel.so")):
        expected = [(severity, "host-architecture")] if severity else []
        assert found(scan(path, "a100", sysroot=root)) == expected


def test_a_component_is_named_with_one_article(tmp_path, root):
    model = library(tmp_path / "libm.so", [library(tmp_path / "libcudart.so.12", version="V_2")])
    library(root / "lib/libcudart.so.12", version="V_1")
    findings = (*check(model, root).findings, *scan(model, "tx2", jetpack="4.6").findings)
    before = [re.search(r"(\S+) the CUDA toolkit", each.remedy)[1] for each in findings]
    assert before == ["upgrade", "against"]


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("libc.so.6", "GLIBC_2.27", "GLIBC_2.34"),
        ("libstdc++.so.6", "GLIBCXX_3.4.9", "GLIBCXX_3.4.29"),
    ],
)
def test_a_runtime_that_is_too_old(tmp_path, root, name, old, new):
    target = library(root / "lib" / name, version=old)
    assert check(library(tmp_path / "libold.so", [target]), root).verdict == "pass"
    (finding,) = check(
        library(tmp_path / "libnew.so", [library(tmp_path / name, version=new)]), root
    ).findings
    assert (finding.rule, new in finding.message, old in finding.message) == (
        "symbol-version",
        True,
        True,
    )


@pytest.mark.parametrize(
    ("jetpack", "rules"),
    [("4.6", ["symbol-version"]), ("5.1.2", ["missing-library"]), ("6.2", ["missing-library"] * 3)],
)
def test_jetpack_needs_no_sysroot(tmp_path, jetpack, rules):
    needs = [
        library(tmp_path / name)
        for name in ("libcudart.so.10.2", "libcudnn.so.8", "libnvinfer.so.8", "libown.so.1")
    ]
    model = library(
        tmp_path / "libmodel.so", [*needs, library(tmp_path / "libc.so.6", version="GLIBC_2.29")]
    )
    board = "jetson-agx-xavier" if jetpack < "6" else "jetson-agx-orin"
    assert found(scan(model, board, jetpack=jetpack)) == [("error", rule) for rule in rules]


def test_the_report_says_how_far_libraries_were_checked(run, tmp_path, root):
    def said(*options):
        command = ("scan", library(tmp_path / "libx.so"), "--device", "jetson-tx2", *options)
        checked, _, left = " ".join(run(*command)[1].split()).partition("Not checked")
        report = json.loads(run(*command, "--format", "json")[1])
        keys = [
            key for key in report if key.startswith("limits") and "missing-library" in report[key]
        ]
        return "needed libraries" in checked, "cuDNN" in checked, "(--sysroot)" in left, keys

    assert said() == (False, False, True, [])
    assert said("--jetpack", "4.6") == (False, True, True, ["limits_partly_checked"])
    assert said("--jetpack", "4.6", "--sysroot", root) == (True, False, False, ["limits_checked"])


@pytest.mark.skipif(not shutil.which("ldd"), reason="needs glibc's ldd")
def test_the_loader_agrees_with_ldd_on_this_machine():
    wheels = Path(sysconfig.get_path("platlib"))
    programs = map(Path, filter(None, map(shutil.which, ("ls", "make", "git", "gcc", "tar"))))
    paths = [*programs, *sorted(wheels.glob("[nt]*/**/*.so"))[::3], *wheels.glob("pyopencl/*.so")]
    loader, compared = Loader(Sysroot("/"), Shipment({}, {})), 0
    for path in map(Path.resolve, paths):
        code = loader.code_at(Origin(str(path)), False)
        if not (code and code.linkage):
            continue
        loading = loader.load(Origin(str(path)), code, code.linkage)
        listing = subprocess.run(
            [shutil.which("ldd"), path],
            capture_output=True,
            text=True,
            env={"PATH": "/usr/bin:/bin"},
            check=False,
        )
        expected = {
            name: Path(place).resolve()
            for name, place in re.findall(r"(\S+) => (/\S+)", listing.stdout)
        }
        ours = {
            n: Path(each.path).resolve()
            for n, each in loading.loaded.items()
            if each is not loading.root
        }
        assert {n: p for n, p in ours.items() if not n.startswith("ld-")} == expected, path
        compared += len(expected)
    assert compared > 20
