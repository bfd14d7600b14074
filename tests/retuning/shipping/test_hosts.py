import pytest

from kernelcheck import UsageError
from kernelcheck.devices.lookup import find_devices
from kernelcheck.retuning.shipping import hosts

ANDROID, LINUX = "aarch64-linux-android", "aarch64-linux-gnu"


@pytest.fixture(autouse=True)
def _on_a_pc(monkeypatch):
    monkeypatch.setattr(hosts.platform, "machine", lambda: "x86_64")
    monkeypatch.setattr(hosts.platform, "system", lambda: "Linux")


def triple(names, named=None, suffix=".so", own=None):
    devices = find_devices(names.split(), named and {"host": named})
    return hosts.host_triple(devices, named, suffix, own)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["adreno-650"], ANDROID),
        (["adreno-650 adreno-750 mali-g52"], ANDROID),
        (["mali-g610"], LINUX),
        (["mali-t628"], "armv7-linux-gnueabihf"),
        (["jetson-orin-nano sm_87"], LINUX),
        (["apple-m1"], "aarch64-apple-darwin"),
        (["gtx-1080 intel-hd-630"], "x86_64-linux-gnu"),
        (["gtx-1080", None, ".dll"], "x86_64-pc-windows-msvc"),
        (["adreno-690", None, ".dll"], "aarch64-pc-windows-msvc"),
        (["adreno-650", "x86_64"], "x86_64-linux-gnu"),
        (["adreno-650", "aarch64"], ANDROID),
        (["adreno-650", "arm"], "armv7-linux-androideabi"),
        (["adreno-650", "aarch64-linux-android28"], "aarch64-linux-android28"),
        (["adreno-650,host=aarch64-linux-gnu mali-g610"], LINUX),
        (["adreno-650 gtx-1080", "aarch64"], LINUX),
        (["adreno-650", None, ".so", "x86_64-unknown-linux-gnu"], ANDROID),
        (["mali-g610", None, ".so", "aarch64-linux-android24"], "aarch64-linux-android24"),
        (["a100", None, ".so", "aarch64-unknown-linux-gnu"], "aarch64-unknown-linux-gnu"),
    ],
)
def test_the_host(arguments, expected):
    assert triple(*arguments) == expected


@pytest.mark.parametrize("fleet", ["adreno-650 gtx-1080", "adreno-650 mali-g610", "gb10 a100"])
def test_a_fleet_with_several_hosts_is_refused_with_each(fleet):
    first, second = fleet.split()
    with pytest.raises(UsageError, match=rf"one host, but {first} has \S+, {second} has .*--host"):
        triple(fleet)


def test_a_dll_for_a_jetson():
    with pytest.raises(UsageError, match="is for windows, and the host is aarch64 linux"):
        triple("jetson-nano", suffix=".dll")
