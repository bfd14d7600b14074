"""NVIDIA's CUDA."""

from typing import TYPE_CHECKING

from kernelcheck.apis import compared
from kernelcheck.apis.cuda.images import choose_image
from kernelcheck.apis.cuda.readers import READERS as READERS
from kernelcheck.apis.cuda.targets import target_for
from kernelcheck.vocabulary.api_traits import ApiTraits, Driver, Words
from kernelcheck.vocabulary.comparisons import ComparedLimit
from kernelcheck.vocabulary.limits import CudaLimits

if TYPE_CHECKING:
    from kernelcheck.compilers.measurers import Measurers

TRAITS = ApiTraits(
    label="CUDA",
    words=Words(required_block=".reqntid", opaque_code="CUDA's link-time code is"),
    tvm_modules=("cuda",),
    tvm_targets=("cuda", "nvptx"),
    limits_type=CudaLimits,
    json_keys=(
        *("optin_shared_bytes_per_block", "registers_per_block", "registers_per_thread"),
        *("first_toolkit", "last_toolkit", "architecture"),
    ),
    has_one_constant_bank=True,
    warp_threads=32,
    choose_image=choose_image,
    compared_limits=(
        compared.ARCHITECTURE,
        ComparedLimit("shared_bytes_per_block", "static shared", "{} of static shared memory"),
        ComparedLimit("optin_shared_bytes_per_block", "shared, opt-in", "{} of shared memory"),
        *(compared.THREADS, *compared.BLOCK, *compared.GRID),
        ComparedLimit("registers_per_block", "block's registers", "{} registers per block"),
        ComparedLimit("registers_per_thread", "thread's registers", "{} registers per thread"),
        *(compared.STACK, compared.CONSTANTS, compared.PARAMETERS),
    ),
    target_for=target_for,
    driver=Driver("kernelcheck.drivers.cuda", "NVIDIA's driver"),
)


def measurers() -> "Measurers":
    # A scan of machine code needs no compiler, and should not wait for their imports.
    from kernelcheck.apis.cuda.compilers import MEASURERS

    return MEASURERS
