"""Give each kernel of a module the launches that its host code makes."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from kernelcheck.readers.binary import Region
from kernelcheck.readers.hosts.formats import host_format
from kernelcheck.readers.launches import c_host
from kernelcheck.readers.launches.signatures import PackedCall, argument_count, to_launch
from kernelcheck.vocabulary.launches import Launch, Signature
from kernelcheck.vocabulary.modules import Kernel, Module

_SET_DEVICE = b"__tvm_set_device"
_CUDA_HOST_LAUNCH = b"tvm_cuda_host_launch"


def launches_kernels(file: Region) -> bool:
    """Whether a file with no blob of its own is the host half of a TVM export."""
    return file.contains(_SET_DEVICE) or file.contains(_CUDA_HOST_LAUNCH)


def attach_launches(module: Module, hosts: Sequence[Region]) -> Module:
    """Kernels whose launches are not found keep the unknown launch that they were read with."""
    awaiting = [k for p in module.programs for k in p.kernels if _is_awaiting_its_host(k)]
    if not awaiting or not hosts:
        return module
    # Two blobs in one binary can use the same name, and a call does not say which it means.
    counts = Counter(kernel.name for kernel in awaiting)
    signatures = {k.name: k.signature for k in awaiting if k.signature and counts[k.name] == 1}
    found = _find_launches(hosts, signatures)

    def attached(kernel: Kernel) -> Kernel:
        if kernel.name in found and _is_awaiting_its_host(kernel):
            return replace(kernel, launches=tuple(dict.fromkeys(found[kernel.name])))
        return kernel

    programs = (replace(p, kernels=tuple(map(attached, p.kernels))) for p in module.programs)
    return replace(module, programs=tuple(programs))


def _is_awaiting_its_host(kernel: Kernel) -> bool:
    return kernel.signature is not None and kernel.launches == (to_launch(kernel.signature),)


def _find_launches(
    hosts: Sequence[Region], signatures: dict[str, Signature]
) -> dict[str, list[Launch]]:
    found = defaultdict(list)
    calls: list[PackedCall] = []
    for host in hosts:
        if kind := host_format(host):
            from kernelcheck.readers.launches.packed_calls import find_packed_calls

            calls += find_packed_calls(code, signatures) if (code := kind.load_code(host)) else []
        elif b"\0" not in host.peek(512):
            calls += c_host.find_packed_calls(host.text())
            for name, launch in c_host.find_cuda_launches(host.text()):
                found[name].append(launch)

    for call in calls:
        if call.name in signatures:
            found[call.name].append(to_launch(signatures[call.name], call.arguments))
    # A call whose callee was lost could be one more launch of any kernel that it fits.
    lost_counts = {len(call.arguments) for call in calls if call.name is None}
    for name, signature in signatures.items():
        if argument_count(signature) in lost_counts:
            found[name].append(to_launch(signature))
    return {name: launches for name, launches in found.items() if name in signatures}
