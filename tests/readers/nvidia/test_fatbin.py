from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kernelcheck.readers.binary import DamagedError, Region
from kernelcheck.readers.nvidia.fatbin import read_fatbin
from kernelcheck.readers.unpack_limits import UnpackLimitError
from kernelcheck.vocabulary.images import Packed
from tests.builders import nvidia

PACKINGS = {
    "plain": ["--compress=false"],
    "lz4": ["--compress-all", "--compress-mode=speed"],
    "zstd": ["--compress-all", "--compress-mode=size"],
    "grouped": ["--compress-all", "--concat"],
}


def unpacked(data):
    images = read_fatbin(Region.of(data))
    return [image.unpack(True) for image in images if isinstance(image, Packed)]


@pytest.fixture(scope="module")
def fatbins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fatbins")
    text = nvidia.ptx({"k": 4096}, "sm_75", "8.8")
    images = [
        ("elf", name, nvidia.cubin(folder / f"{name}.cubin", text, f"sm_{name}", 13))
        for name in ("75", "90a", "100f")
    ]
    images.append(("ptx", "75", folder / "75.ptx"))
    return {
        name: nvidia.fatbin(folder / f"{name}.fatbin", images, *options).read_bytes()
        for name, options in PACKINGS.items()
    }


@pytest.mark.parametrize("packing", PACKINGS)
def test_every_image_is_found_however_it_is_packed(fatbins, packing):
    assert len(set(fatbins.values())) == len(PACKINGS)
    found = {
        (
            image.kind.name,
            str(image.architecture),
            *(u.static_shared_bytes for u in getattr(image, "usages", ())),
        )
        for image in unpacked(fatbins[packing])
    }
    cubins = {("MACHINE_CODE", name, 4096) for name in ("sm_75", "sm_90a", "sm_100f")}
    assert found == {*cubins, ("PTX", "sm_75")}


@settings(max_examples=400)
@given(st.sampled_from(sorted(PACKINGS)), st.integers(8, 5000), st.integers(0, 255))
def test_corruption_raises_nothing_but_damage(fatbins, packing, position, value):
    data = bytearray(fatbins[packing])
    data[position % len(data)] = value
    with suppress(DamagedError, UnpackLimitError):
        assert len(unpacked(bytes(data))) <= 4
