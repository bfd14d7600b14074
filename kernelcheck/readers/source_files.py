"""Tell CUDA, OpenCL C and PTX from each other, and from other text. This only picks a compiler."""

import re
from pathlib import Path, PurePosixPath

from kernelcheck.readers.binary import Region
from kernelcheck.readers.c_text import without_comments
from kernelcheck.readers.device_code import single_image
from kernelcheck.readers.launches.attach import launches_kernels
from kernelcheck.readers.nvidia import ptx
from kernelcheck.readers.places import File
from kernelcheck.vocabulary.modules import Api, CodeKind, Image, Module, Provenance

# These want the look of a definition or an instantiation, so that prose does not match.
_BODY = r"\)\s*\{"
_CUDA_KERNEL = re.compile(
    rf"\b__global__\s[^;{{}}]{{0,40000}}{_BODY}|\btemplate\s+__global__\b"
    r"|#\s*define\s.*\b__global__\b"
)
_OPENCL_KERNEL = re.compile(
    rf"\b(?:__)?kernel\s+(?:void|__attribute__)\b[^;{{}}]{{0,40000}}{_BODY}|#\s*define\s.*\b__kernel\b"
)
_INCLUDE = re.compile(r"^[ \t]*#[ \t]*include\b", re.MULTILINE)
_C_OPENING = re.compile(
    r"\s*(?:#\s*(?:include|define|undef|if|ifdef|ifndef|pragma|line)\b|#\s*\d"
    r"|(?:typedef|extern|static|inline|const|constant|constexpr|struct|class|union|enum|template"
    r"|namespace|using|kernel|void|bool|half|double|float\d*|u?(?:int|long|char|short)\d*"
    r"|unsigned|__\w+)\b)"
)
_INCLUDE_GUARD = re.compile(
    r"\s*#\s*(?:pragma\s+once\b|ifndef\s+(\w+)\s*#\s*define\s+\1[ \t\r]*\n)"
)
_METAL = re.compile(r"<metal_stdlib>|\busing\s+namespace\s+metal\b")

_KINDS_BY_SUFFIX = {".cu": CodeKind.CUDA_SOURCE, ".cl": CodeKind.OPENCL_SOURCE}
# Headers compile only as part of another file, and the rest can quote a kernel from their top.
_NOT_UNITS = {
    *(".h", ".hh", ".hpp", ".hxx", ".cuh", ".clh", ".inc", ".inl", ".ipp", ".tpp", ".ii"),
    *(".py", ".pyi", ".pyx", ".pxi", ".js", ".ts", ".rs", ".md", ".rst", ".in", ".jinja", ".j2"),
}


def read_source(text: str, file: File) -> Module | None:
    """None for text of any other kind."""
    if ptx.is_ptx(text):
        return single_image(Api.CUDA, ptx.read_ptx(text))
    kind = _source_kind(text, file)
    if kind is None:
        return None
    provenance = Provenance.PACKAGE if file.origin.members else Provenance.USER
    folder = str(Path(file.path).absolute().parent) if file.path else None
    api = Api.OPENCL if kind is CodeKind.OPENCL_SOURCE else Api.CUDA
    return single_image(api, Image(kind, text, provenance=provenance, folder=folder))


def _source_kind(text: str, file: File) -> CodeKind | None:
    suffix = PurePosixPath(file.name).suffix.lower()
    says_it_is_source = suffix in _KINDS_BY_SUFFIX
    if not says_it_is_source and "__global__" not in text and "kernel" not in text:
        return None
    if not file.is_named and suffix in _NOT_UNITS:
        return None
    code = without_comments(text)
    is_taken_at_its_word = file.is_named or says_it_is_source
    if not (is_taken_at_its_word or (_C_OPENING.match(code) and not _INCLUDE_GUARD.match(code))):
        return None
    if _OPENCL_KERNEL.search(code) and not _METAL.search(code):
        return CodeKind.OPENCL_SOURCE
    if _CUDA_KERNEL.search(code):
        return CodeKind.CUDA_SOURCE
    # Its kernels may all be in headers, and then only its name tells the language.
    may_include_them = file.is_named or (file.path and _INCLUDE.search(code))
    is_tvms_host_half = launches_kernels(Region.of(text.encode()))
    return _KINDS_BY_SUFFIX.get(suffix) if may_include_them and not is_tvms_host_half else None
