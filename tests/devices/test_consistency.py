import pytest

from kernelcheck import UsageError
from kernelcheck.devices.lookup import find_devices
from kernelcheck.devices.releases import jetpack_releases


@pytest.mark.parametrize(
    ("name", "key", "value", "said"),
    [
        ("rtx-4090", "cuda", "10.2", "needs CUDA 11.8 or later"),
        ("rtx-5090", "driver", "535", "needs CUDA 12.8 or later"),
        ("jetson-tx2", "jetpack", "6.0", "it runs 4.4 DP to 4.6.6"),
        ("sm_87", "jetpack", "4.6", "not a board of JetPack 4.6"),
        ("a100", "jetpack", "6.0", "not a board"),
        ("adreno-650", "jetpack", "6.0", "not a board"),
        ("jetson-tx2", "host", "x86_64", "cannot be x86_64"),
        ("sm_62", "host", "x86_64", "cannot be x86_64"),
        ("gb10", "host", "x86_64", "cannot be x86_64"),
    ],
)
def test_a_target_that_cannot_exist_is_refused(name, key, value, said):
    with pytest.raises(UsageError, match=said):
        find_devices(name, {key: value})
    with pytest.raises(UsageError, match=said):
        find_devices(f"{name},{key}={value}")


def test_targets_that_do_exist():
    boards = {f"{name},jetpack={r.version}" for r in jetpack_releases() for name in r.boards}
    others = (
        "rtx-4090,cuda=11.8",
        "gtx-1080,cuda=13.0",
        "jetson-tx1,host=armv7",
        "a100,host=arm64",
    )
    for spelling in (*boards, *others, "adreno-650,cuda=10.2", "sm_62,jetpack=4.6"):
        assert len(find_devices(spelling)) == 1


def test_an_option_holds_for_each_device_that_has_no_setting_of_its_own():
    with pytest.raises(UsageError, match=r"rtx-4090 needs.*NAME,KEY=VALUE"):
        find_devices(["jetson-tx2", "rtx-4090"], {"cuda": "10.2"})
    fleet = find_devices(["jetson-tx2", "rtx-4090,driver=550"], {"cuda": "10.2"})
    assert [device.platform.cuda_version for device in fleet] == ["10.2", "12.4"]


def test_a_profile_is_judged_as_the_board_that_it_extends(write):
    profile = write("d.toml", 'format_version = 1\nextends = "jetson-tx2"\njetpack = "6.0"')
    with pytest.raises(UsageError, match="not a board"):
        find_devices(profile)
    assert find_devices(profile, {"jetpack": "4.6"})[0].platform.cuda_version == "10.2"
