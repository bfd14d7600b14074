"""Vulkan's kernels are listed, and not measured."""

from kernelcheck.vocabulary.api_traits import ApiTraits

TRAITS = ApiTraits(label="Vulkan", tvm_modules=("vulkan",), tvm_targets=("vulkan",))
