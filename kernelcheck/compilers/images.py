"""One way in for every kind of image."""

from kernelcheck.compilers.cuda import ptxas
from kernelcheck.compilers.measurement import Measurement
from kernelcheck.vocabulary.architecture import Architecture
from kernelcheck.vocabulary.devices import Extensions
from kernelcheck.vocabulary.modules import CodeKind, Image

# With no device, source still needs some target. This one has tensor cores, bfloat16 and
# asynchronous copies, and both CUDA 12 and 13 know it.
_DEFAULT_SOURCE_ARCHITECTURE = Architecture(80)


def default_architecture(image: Image) -> Architecture | None:
    """What to measure `image` for when no device decides."""
    if image.kind in (CodeKind.CUDA_SOURCE, CodeKind.TVM_CUDA_SOURCE):
        return _DEFAULT_SOURCE_ARCHITECTURE
    if image.kind is CodeKind.PTX and image.architecture:
        return ptxas.oldest_target_from(image.architecture)
    return image.architecture


def measure_image(
    image: Image, architecture: Architecture | None, extensions: Extensions | None
) -> Measurement:
    """CUDA's source and PTX need `architecture`. OpenCL's source uses `extensions`."""
    if image.kind is CodeKind.OPENCL_SOURCE:
        from kernelcheck.compilers.opencl.measure import measure_opencl

        return measure_opencl(image.text, extensions)
    if image.kind in (CodeKind.CUBIN, CodeKind.OPAQUE) or architecture is None:
        return Measurement(image.usages)
    if image.kind is CodeKind.PTX:
        return ptxas.measure_ptx(image.text, architecture)

    from kernelcheck.compilers.cuda import builds, source

    build = builds.TVM_BUILD if image.kind is CodeKind.TVM_CUDA_SOURCE else builds.PLAIN_BUILD
    return source.measure_cuda_source(image.text, architecture, build)
