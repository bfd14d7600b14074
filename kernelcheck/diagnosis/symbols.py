"""Which library an undefined symbol belongs to."""

import re

# People name their own functions `cudaBlur` and `clAmp`, so these three go by their next words.
_CUDA = (
    "Array|Ctx|Dev(?:ice|[A-Z])|Driver|EGL|Event|External|Func[A-Z]|GL[A-Z]|Graph|Green|Ipc"
    "|ImportExternal|Kernel[GS]et|Launch(?:Kernel|Host|Cooperative|Grid|$)|Library|Logs|Mem[A-Z]"
    "|Memcpy|Memset|Mipmapped|Occupancy|Pointer|Profiler|(?:Signal|Wait|Destroy)External|Stream"
    "|Thread|UserObject|VDPAU|Get(?:Error|Export|Proc)"
)
_RUNTIME = (
    f"{_CUDA}|Malloc|Free|Host[A-Z]|PeekAt|Runtime|ChooseDevice|InitDevice|ExecutionCtx|Subgrid"
    "|ConfigureCall|SetupArgument|Set(?:Device|Double|Valid)"
    "|(?:Create|Destroy|Bind|Unbind)(?:Channel|Surface|Texture)"
    "|Get(?:Channel|Device|Driver|Func|Kernel|Last|Mipmapped|Surface|Symbol|Texture)"
)
_DRIVER = (
    f"{_CUDA}|Init$|Module|Link[A-Z]|Param|Tex[A-Z]|Surf[A-Z]|TensorMap|Multicast|Checkpoint"
    "|Coredump|FlushGPU|Fabric|Logical"
)
_OPENCL = (
    "Enqueue|Finish$|Flush$|WaitFor|SVM|Unload|(?:Create|Get|Set|Retain|Release|Build|Compile|Link"
    "|Clone)(?:Buffer|Command|Context|Default|Device|Event|Extension|From|GL|Host|Image|Kernel|Mem"
    "|Pipe|Platform|Program|Sampler|Sub|Supported|User)"
)
_C_FUNCTIONS = {
    r"cudnn[A-Z]": "libcudnn.so",
    r"cublasLt[A-Z]": "libcublasLt.so",
    r"cublas[A-Z]": "libcublas.so",
    r"cufft[A-Z]": "libcufft.so",
    r"curand[A-Z]": "libcurand.so",
    r"cusparse[A-Z]": "libcusparse.so",
    r"cusolver[A-Z]": "libcusolver.so",
    r"nvrtc[A-Z]": "libnvrtc.so",
    r"nccl[A-Z]": "libnccl.so",
    rf"__cuda[A-Z]|cuda(?:{_RUNTIME})": "libcudart.so",
    rf"cu(?:{_DRIVER})": "libcuda.so",
    rf"cl(?:{_OPENCL})": "libOpenCL.so",
    r"createInfer": "libnvinfer.so",
    r"NvMedia": "libnvmedia.so",
    r"TVM[A-Z]": "libtvm_runtime.so",
}
_NAMESPACES = {
    r"nvinfer1::|_ZNK?8nvinfer1": "libnvinfer.so",
    r"myelin": "libmyelin.so",
    r"nvdla::|_ZNK?5nvdla": "libnvdla_compiler.so",
    r"tvm::runtime::|_ZNK?3tvm7runtime": "libtvm_runtime.so",
}
# A name with a list of parameters is C++, and so none of the C functions.
_LIBRARY = re.compile(
    "|".join(
        [*(f"((?:{start})[^(]*+$)" for start in _C_FUNCTIONS), *map("({})".format, _NAMESPACES)]
    )
)
_LIBRARIES = (*_C_FUNCTIONS.values(), *_NAMESPACES.values())
_SYSTEM_VERSION = re.compile(r"(?:GLIBC|GLIBCXX|CXXABI|GCC|GOMP)_[0-9.]+")


def library_of_symbol(symbol: str) -> str | None:
    """NVIDIA's libraries give their own name as a symbol's version."""
    name, _, version = symbol.replace("@@", "@").partition("@")
    if ".so" in version:
        return version
    match = _LIBRARY.match(name)
    return _LIBRARIES[match.lastindex - 1] if match and match.lastindex else None


def system_version_of(symbol: str) -> str | None:
    """`GLIBC_2.34` for `dlopen@GLIBC_2.34`."""
    version = symbol.rpartition("@")[2]
    return version if "@" in symbol and _SYSTEM_VERSION.fullmatch(version) else None
