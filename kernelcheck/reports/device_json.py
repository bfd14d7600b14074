"""The JSON forms of the `devices` commands."""

from collections.abc import Iterator, Sequence

from kernelcheck.reports.json_text import Document, dump, encode
from kernelcheck.vocabulary.comparisons import Comparison, LimitRow, SavedProfile, Target
from kernelcheck.vocabulary.devices import Device, Limits
from kernelcheck.vocabulary.driver_replies import DriverStatus

# Written out, since each is public. They are a profile's own keys.
_LIMIT_KEYS = (
    *("shared_bytes_per_block", "max_threads_per_block", "max_block", "max_grid"),
    *("private_bytes_per_thread", "constant_bytes", "parameter_bytes", "inferred"),
)
_CUDA_KEYS = (
    *("optin_shared_bytes_per_block", "registers_per_block", "registers_per_thread"),
    *("first_toolkit", "last_toolkit"),
)
_OPENCL_KEYS = ("driver_shared_bytes", "max_required_threads_per_block")


def devices_json(devices: Sequence[Device]) -> Iterator[str]:
    return dump({"devices": (encode(_device(device)) for device in devices)})


def saved_json(saved: Sequence[SavedProfile], statuses: Sequence[DriverStatus]) -> Iterator[str]:
    devices = (
        _device(each.device) | {"path": each.path, "extends": each.extends} for each in saved
    )
    drivers = ({"api": s.api, "message": s.message, "failed": s.has_failed} for s in statuses)
    return dump({"devices": map(encode, devices), "drivers": map(encode, drivers)})


def comparison_json(comparison: Comparison) -> Iterator[str]:
    return dump(
        {
            "devices": (encode(_device(device)) for device in comparison.devices),
            "limits": (encode(_row(row)) for row in comparison.rows),
            "consequences": map(encode, comparison.consequences),
        }
    )


def targets_json(devices: Sequence[Device], targets: Sequence[Target]) -> Iterator[str]:
    names = [device.name for device in devices]
    return dump({"devices": names, "targets": (encode(_target(each)) for each in targets)})


def _device(device: Device) -> dict[str, object]:
    cuda, opencl, hip = device.cuda, device.opencl, device.hip
    return {
        "name": device.name,
        "title": device.title,
        "cuda": cuda
        and _limits(cuda, _CUDA_KEYS, architecture=cuda.architecture and str(cuda.architecture)),
        "opencl": opencl and _limits(opencl, _OPENCL_KEYS, extensions=opencl.extensions.flags),
        "hip": hip and _limits(hip, (), architecture=hip.architecture),
        "absent_apis": sorted(device.absent_apis),
        "host": device.host and str(device.host),
        "usual_hosts": [*map(str, device.usual_hosts)],
        "cuda_version": device.cuda_version,
        "facts": device.facts,
        "sources": device.sources,
    }


def _limits(limits: Limits, own_keys: tuple[str, ...], **others: object) -> Document:
    return {key: getattr(limits, key) for key in (*_LIMIT_KEYS, *own_keys)} | others


def _row(row: LimitRow) -> Document:
    return {
        "api": row.api,
        "key": row.key,
        "values": row.values,
        "differs": row.differs,
        "tightest": row.tightest,
    }


def _target(target: Target) -> Document:
    return {
        "api": target.api,
        "tvm_target": target.tvm_options or None,
        "tvm_target_string": target.tvm_string,
        "compiler_flags": target.compiler_flags,
        "notes": target.notes,
    }
