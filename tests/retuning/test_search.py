from itertools import islice

import pytest

from kernelcheck.retuning.search import fitting_tilings
from kernelcheck.retuning.tiling import Axis, Operand, Reach, Split, Tiling, Workload, shared_bytes
from kernelcheck.vocabulary.devices import Limits

AXES = [Axis(*pair) for pair in zip("fyxcrs", (64, 96, 96, 48, 3, 3), strict=True)]
F, Y, X, C, R, S = (Reach(i, tuple(range(axis.extent))) for i, axis in enumerate(AXES))
DATA, WEIGHT = Operand(4, ((C,), (Y, R), (X, S))), Operand(4, ((F,), (C,), (R,), (S,)))
WORKLOAD = Workload(1, tuple(AXES[:3]), tuple(AXES[3:]), (DATA, WEIGHT))
FAILED = Tiling((Split(1, 8, 8), Split(1, 4, 2), Split(2, 8, 3)), (12, 3, 3))


def candidates(*limits):
    return fitting_tilings(WORKLOAD, FAILED, limits)


def test_the_footprint_of_the_storys_tiling():
    assert shared_bytes(WORKLOAD, FAILED) == 51648


@pytest.mark.parametrize(("limit", "channels"), [(49152, 8), (32768, 6), (16384, 3)])
def test_a_smaller_reduction_tile_is_preferred_and_keeps_the_launch(limit, channels):
    assert next(candidates(Limits(shared_bytes_per_block=limit))) == Tiling(
        FAILED.spatial, (channels, 3, 3)
    )


@pytest.mark.parametrize("limit", [4096, 1000, 200, 30, 8])
def test_any_limit_that_can_be_met_is_met(limit):
    assert shared_bytes(WORKLOAD, next(candidates(Limits(shared_bytes_per_block=limit)))) <= limit


def test_an_impossible_limit_ends_the_search():
    assert list(candidates(Limits(shared_bytes_per_block=7))) == []


def test_every_devices_limits_hold_at_once_and_each_candidate_is_smaller():
    limits = (
        Limits(shared_bytes_per_block=8192),
        Limits(max_threads_per_block=64, max_block=(64, 64, 2)),
    )
    found = list(islice(candidates(*limits), 5))
    sizes = [shared_bytes(WORKLOAD, tiling) for tiling in found]
    assert sizes == sorted(set(sizes), reverse=True)
    assert (len(found), sizes[0] <= 8192) == (5, True)
    assert all(32 <= tiling.threads <= 64 and tiling.block[2] <= 2 for tiling in found)
