"""Programs are written against all of this. A release may add to it, and never take from it."""

import dataclasses
import inspect
import subprocess
import sys
import typing
from importlib.metadata import version

import kernelcheck

FUNCTIONS = {
    "assert_fits": "inputs devices * options",
    "explain": "log * module devices",
    "retune": "source devices output * api host input_shapes database seed measure "
    "time_limit_seconds cache progress cuda driver jetpack cuda_source system_lib_prefix config",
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
    "RetuneReport": "output api devices repairs unchanged warnings from_database ir host "
    "system_lib_prefix notes",
    "ScanReport": "verdict devices kernels findings limits_checked limits_partly_checked matrix"
    " strict config waived unused_settings baseline",
    "Schedule": "tiling kernels static_shared_bytes registers grid block",
    "Timing": "device seconds",
}
ENUMS = {
    "Rule": "shared-memory threads-per-block block-size grid-size registers register-spill "
    "private-memory constant-memory parameter-size extension compilation kernel-image ptx-version "
    "host-architecture missing-library symbol-version budget unsupported unreadable",
    "Severity": "error warning unchecked",
    "Verdict": "pass fail incomplete",
}
ERRORS = ("InputError", "KernelcheckError", "LimitError", "RepairError", "UsageError")
PUBLIC = {name: getattr(kernelcheck, name) for name in kernelcheck.__all__}


def reachable(kind):
    if dataclasses.is_dataclass(kind):
        yield kind
    inner = typing.get_type_hints(kind).values() if dataclasses.is_dataclass(kind) else ()
    for each in (*inner, *typing.get_args(kind)):
        yield from reachable(each)


def test_functions():
    def spelling(function):
        parameters = inspect.signature(function).parameters.values()
        by_place = [each.name for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD]
        return " ".join([*by_place, "*", *(p.name for p in parameters if p.name not in by_place)])

    assert {
        n: spelling(each) for n, each in PUBLIC.items() if inspect.isfunction(each)
    } == FUNCTIONS


def test_every_result_is_frozen_and_keeps_its_fields():
    kinds = {kind for each in PUBLIC.values() for kind in reachable(each)}
    assert all(kind.__dataclass_params__.frozen for kind in kinds)
    assert {k.__name__: " ".join(f.name for f in dataclasses.fields(k)) for k in kinds} == RESULTS


def test_enumerations_and_errors():
    assert {name: " ".join(PUBLIC[name]) for name in ENUMS} == ENUMS
    assert all(issubclass(PUBLIC[name], kernelcheck.KernelcheckError) for name in ERRORS)
    assert PUBLIC.keys() <= {*FUNCTIONS, *RESULTS, *ENUMS, *ERRORS}


def test_the_version():
    said = subprocess.check_output([sys.executable, "-m", "kernelcheck", "--version"], text=True)
    assert said == f"kernelcheck {version('kernelcheck')}\n"
