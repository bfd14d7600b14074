"""WebGPU's kernels are listed, and not measured."""

from kernelcheck.vocabulary.api_traits import ApiTraits

TRAITS = ApiTraits(label="WebGPU", tvm_modules=("webgpu",), tvm_targets=("webgpu",))
