"""Metal's kernels are listed, and not measured."""

from kernelcheck.vocabulary.api_traits import ApiTraits

TRAITS = ApiTraits(label="Metal", tvm_modules=("metal",), tvm_targets=("metal",))
