"""Which product a library comes from."""

import re

DRIVER = "NVIDIA's driver"
L4T = "the Jetson's own system software (L4T)"

# By a pattern for what comes between `lib` and `.so`.
_COMPONENTS = (
    (r"cuda|nvidia-[\w-]+|nvcuvid|nvoptix", DRIVER),
    (r"nv(?:rm|os|dla|media|ddk|tvmr|dc)\w*", L4T),
    (r"cudnn\w*", "cuDNN"),
    (r"nvinfer\w*|nvonnxparser|nvparsers|myelin", "TensorRT"),
    (r"nccl", "NCCL"),
    (
        r"cu(?:dart|blas|fft|rand|sparse|solver|pti)\w*|nvrtc[\w-]*|npp\w+|nvJitLink|nvjpeg|nvToolsExt",
        "the CUDA toolkit",
    ),
    (r"OpenCL", "an OpenCL loader, such as ocl-icd"),
    (r"amdhip64|rocblas|MIOpen|hsa-runtime64", "ROCm"),
    (r"tvm\w*", "TVM's runtime"),
    (r"stdc\+\+|gcc_s|gomp|atomic", "GCC's runtime libraries"),
    (r"c|m|dl|rt|pthread|ld-linux[\w-]*", "glibc"),
)


def library_stem(name: str) -> str:
    """`libcudnn.so` for `libcudnn.so.8`."""
    return name.partition(".so")[0] + ".so"


def component_of(library: str) -> str | None:
    name = library.partition(".so")[0].removeprefix("lib")
    return next(
        (component for pattern, component in _COMPONENTS if re.fullmatch(pattern, name)), None
    )


def comes_with_the_device(library: str) -> bool:
    return component_of(library) in (DRIVER, L4T)


def is_stub(path: str) -> bool:
    """CUDA's toolkit has these to link against. They do nothing."""
    return "stubs" in path.split("/")[-2:-1]
