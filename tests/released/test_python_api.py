"""Programs are written against all of this. A release may add to it, and never take from it."""

import dataclasses
import enum
import inspect
import subprocess
import sys
import typing
from importlib.metadata import version

import pytest

import kernelcheck
from kernelcheck.vocabulary.errors import DISTRIBUTION

FUNCTIONS = {
    "assert_fits": "inputs devices * options",
    "explain": "log * module devices",
    "retune": "source devices output * api host input_shapes database seed measure "
    "time_limit_seconds cache progress",
    "scan": "inputs devices * config baseline strict live kernel grid block dynamic_shared_bytes "
    "host cuda driver jetpack sysroot defines include_dirs includes time_limit_seconds cache "
    "progress",
    "tvm_pass": "devices * repair api on_repair",
}
RESULTS = {
    "AxisSplit": "axis factors",
    "BaselineReport": "input changes added removed",
    "Change": "kernel_id name figure before after",
    "Contribution": "name size_bytes type_name",
    "Convolution": "data weight stride padding dilation groups layout dtype transposed "
    "output_padding fused",
    "DeviceVerdict": "name verdict oldest_cuda oldest_driver",
    "Diagnosis": "possible_rules kernel needed evidence used limit message remedy",
    "Finding": "rule severity device input member kernel readable_kernel kernel_id used "
    "limit axis reason remedy breakdown needed line waiver is_new",
    "Headroom": "device max_threads_per_block max_dynamic_shared_bytes shared_limit_bytes "
    "occupancy",
    "KernelReport": "id name input member api architecture compiler static_shared_bytes buffers "
    "registers private_bytes launches headroom",
    "LaunchReport": "kind grid block dynamic_shared_bytes",
    "MatrixRow": "name input member api fits kernel_ids",
    "Occupancy": "threads_per_block active_blocks active_warps max_warps limited_by",
    "Proof": "method largest_error",
    "Repair": "function findings strategy before after proof timing workload",
    "RetuneReport": "output api devices repairs unchanged warnings from_database ir",
    "ScanReport": "verdict devices kernels findings limits_checked limits_partly_checked matrix"
    " strict config waived unused_settings baseline",
    "Schedule": "tiling kernels static_shared_bytes registers grid block",
    "Timing": "device seconds",
}
ENUMS = {
    "Api": "cuda opencl hip vulkan metal webgpu",
    "Evidence": "code launches none",
    "Fit": "fails unchecked warns waived fits absent",
    "LaunchKind": "constant symbolic unknown",
    "Rule": "shared-memory threads-per-block block-size grid-size registers register-spill "
    "private-memory constant-memory parameter-size extension compilation kernel-image ptx-version "
    "host-architecture missing-library symbol-version budget unsupported unreadable",
    "Severity": "error warning unchecked",
    "Strategy": "tiled generic recorded",
    "Verdict": "pass fail incomplete",
}
PROPERTIES = {
    "Api": "label",
    "Diagnosis": "rule",
    "Finding": "message",
    "RetuneReport": "is_complete",
}
DEFAULTS = {
    "scan": {"devices": (), "config": False, "strict": False, "live": False, "cache": True},
    "retune": {"output": None, "seed": 0, "measure": False, "cache": True},
    "tvm_pass": {"repair": False},
}
ERRORS = ("InputError", "KernelcheckError", "LimitError", "RepairError", "UsageError")
PUBLIC = {name: getattr(kernelcheck, name) for name in kernelcheck.__all__}


def reachable(kind):
    if dataclasses.is_dataclass(kind) or isinstance(kind, enum.EnumType):
        yield kind
    inner = typing.get_type_hints(kind).values() if dataclasses.is_dataclass(kind) else ()
    for each in (*inner, *typing.get_args(kind)):
        yield from reachable(each)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_takes_every_call_that_it_took(name):
    by_place, by_name = (part.split() for part in FUNCTIONS[name].split("*"))
    parameters = inspect.signature(PUBLIC[name]).parameters
    positional = [n for n, each in parameters.items() if each.kind is each.POSITIONAL_OR_KEYWORD]
    assert positional[: len(by_place)] == by_place
    assert parameters.keys() >= set(by_name)
    added = parameters.keys() - {*by_place, *by_name}
    assert all(parameters[each].default is not inspect.Parameter.empty for each in added)
    assert all(parameters[key].default == value for key, value in DEFAULTS.get(name, {}).items())


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_is_frozen_and_keeps_its_fields_in_order(name):
    fields, released = dataclasses.fields(PUBLIC[name]), RESULTS[name].split()
    assert PUBLIC[name].__dataclass_params__.frozen
    assert [each.name for each in fields[: len(released)]] == released
    assert all(each.default is not dataclasses.MISSING for each in fields[len(released) :])


@pytest.mark.parametrize("name", ENUMS)
def test_an_enumeration_keeps_its_members(name):
    for word in ENUMS[name].split():
        member = PUBLIC[name][word.upper().replace("-", "_")]
        assert name == "Evidence" or member == word


def test_properties_and_errors():
    assert all(hasattr(PUBLIC[name], each) for name, each in PROPERTIES.items())
    assert all(issubclass(PUBLIC[name], kernelcheck.KernelcheckError) for name in ERRORS)
    assert kernelcheck.LimitError("text", [1]).findings == (1,)


def test_every_type_that_a_function_returns_is_exported():
    returned = (typing.get_type_hints(PUBLIC[name])["return"] for name in FUNCTIONS)
    assert {kind for each in returned for kind in reachable(each)} <= set(PUBLIC.values())


def test_the_version():
    said = subprocess.check_output([sys.executable, "-m", "kernelcheck", "--version"], text=True)
    assert said == f"kernelcheck {version(DISTRIBUTION)}\n"
