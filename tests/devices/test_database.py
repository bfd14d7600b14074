import csv
from collections import defaultdict

import pytest

from kernelcheck import UsageError
from kernelcheck.devices import database
from kernelcheck.devices.database import find_devices
from kernelcheck.devices.profiles import read_profile
from kernelcheck.vocabulary.modules import Api


def device(name):
    (found,) = find_devices(name)
    return found


def rows(path):
    with path.open(encoding="utf-8") as table:
        return list(csv.DictReader(table))


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        ("GeForce GTX 1080", "gtx-1080"),
        ("GTX1080", "gtx-1080"),
        ("NVIDIA GeForce GTX 1080 Ti", "gtx-1080-ti"),
        ("rtx_4090", "rtx-4090"),
        ("T4", "tesla-t4"),
        ("NVIDIA A100-SXM4-40GB", "a100"),
        ("NVIDIA Tegra X2", "jetson-tx2"),
        ("QUALCOMM Adreno(TM) 650", "adreno-650"),
        ("Mali-LODX r0p0", "mali-g610"),
        ("Apple M1", "apple-m1"),
        ("SM86", "sm_86"),
        ("gfx1030", "gfx1030"),
    ],
)
def test_names_as_people_and_drivers_spell_them(spelling, name):
    assert device(spelling).name == name


def test_an_unknown_name_lists_the_closest():
    with pytest.raises(UsageError, match=r"unknown device 'gtx-1008'; the closest are .*gtx-1080"):
        find_devices("gtx-1008")


def test_a_shared_fragment_is_not_a_device():
    with pytest.raises(UsageError):
        find_devices("nvidia-opencl")


def test_every_file_is_valid_sourced_and_unambiguous():
    assert all(read_profile(path)["sources"] for path in database.shipped_files().values())
    owners = defaultdict(set)
    for name in database.shipped_devices():
        assert device(name).cuda or device(name).opencl or device(name).hip
        for spelling in database.spellings_of(name):
            owners[database.normalise(spelling)].add(name)
    assert [names for names in owners.values() if len(names) > 1] == []


def test_nvidias_opencl_limits_are_shared_and_marked_and_jetsons_have_none():
    assert device("gtx-1080").opencl == device("a100").opencl
    assert (device("gtx-1080").opencl.inferred, device("rtx-3050").opencl.inferred) == (True, False)
    jetsons = [device(name) for name in database.shipped_devices() if name.startswith("jetson")]
    assert {(each.opencl, each.absent_apis) for each in jetsons} == {
        (None, frozenset({Api.OPENCL}))
    }


def test_cuda_limits_equal_the_source_tables(source_data):
    columns = {
        "shared_bytes_per_block": "static_shared_per_block_bytes",
        "optin_shared_bytes_per_block": "optin_shared_per_block_bytes",
        "max_threads_per_block": "max_threads_per_block",
        "registers_per_block": "registers_per_block",
        "registers_per_thread": "registers_per_thread",
        "private_bytes_per_thread": "local_memory_per_thread_bytes",
        "constant_bytes": "constant_memory_bytes",
        "parameter_bytes": "kernel_parameter_bytes",
    }
    for row in rows(source_data / "devices/cuda_architectures.csv"):
        limits = device(f"sm_{row['compute_capability']}").cuda
        for field, column in columns.items():
            assert getattr(limits, field) == (int(row[column]) if row[column] else None)
    for row in rows(source_data / "devices/nvidia_devices.csv"):
        assert device(row["product"]).cuda == device(f"sm_{row['compute_capability']}").cuda
