"""Tell CUDA, OpenCL C and PTX from each other, and from other text. This only picks a compiler."""

import re
from pathlib import Path, PurePosixPath

from msgspec import structs

from kernelcheck.readers.binary import Region
from kernelcheck.readers.c_text import with_plain_line_ends, without_comments
from kernelcheck.readers.input_file import File
from kernelcheck.readers.launches.attach import launches_kernels
from kernelcheck.readers.nvidia import ptx
from kernelcheck.readers.text.headers import with_packaged_headers
from kernelcheck.vocabulary.apis import Api
from kernelcheck.vocabulary.images import CodeKind, Provenance, Text
from kernelcheck.vocabulary.modules import Module, single_image

_CUDA, _OPENCL = Api.CUDA, Api.OPENCL
# From a kernel's keyword to the end of its header, each character once.
_HEADERS = {
    _CUDA: re.compile(r"\b__global__\s[^;{}]*+|\btemplate\s+__global__\b[^;{}]*+"),
    _OPENCL: re.compile(
        r"\b(?:(?:__)?kernel\s+(?:void|__attribute__)|void\s+(?:__)?kernel(?=\s+\w))\b[^;{}]*+"
    ),
}
# Where a macro hides that keyword, these still tell the language.
_OWN_WORDS = {
    _CUDA: re.compile(r"\b(?:__global__|__shared__|threadIdx\.|blockIdx\.)"),
    _OPENCL: re.compile(r"\b(?:__kernel\b|get_(?:global|local)_id\s*\()"),
}
_HINTS = ("kernel", "__global__", "__shared__", "Idx.", "_id")
_FUNCTION_BODY = re.compile(r"\)\s*+\{")
_MACRO_OF_KERNELS = re.compile(
    r"^[ \t]*+#[ \t]*+define\b.*?\b(?:__global__|__kernel)\b", re.MULTILINE
)
_LISP_OPENING = re.compile(r"\s*+[(;]")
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

_APIS_BY_SUFFIX = {".cu": _CUDA, ".cl": _OPENCL}
# Headers compile only as part of another file, and the rest can quote a kernel from their top.
_NOT_UNITS = {
    *(".h", ".hh", ".hpp", ".hxx", ".cuh", ".clh", ".inc", ".inl", ".ipp", ".tpp", ".ii"),
    *(".py", ".pyi", ".pyx", ".pxi", ".js", ".ts", ".rs", ".md", ".rst", ".in", ".jinja", ".j2"),
}


def read_source(saved_text: str, file: File) -> Module | None:
    """None for text of any other kind."""
    text = with_plain_line_ends(saved_text)
    folder = str(Path(file.path).absolute().parent) if file.path else None
    if ptx.is_ptx(text):
        return single_image(Api.CUDA, structs.replace(ptx.read_ptx(text), folder=folder))
    api = _language(text, file)
    if api is None:
        return None
    if file.origin.members:
        image = Text(
            CodeKind.SOURCE, text=with_packaged_headers(text, file), provenance=Provenance.PACKAGE
        )
    else:
        image = Text(CodeKind.SOURCE, text=text, provenance=Provenance.USER, folder=folder)
    return single_image(api, image)


def _language(text: str, file: File) -> Api | None:
    suffix = PurePosixPath(file.name).suffix.lower()
    by_suffix = _APIS_BY_SUFFIX.get(suffix)
    if not by_suffix and not any(hint in text for hint in _HINTS):
        return None
    if not file.is_named and suffix in _NOT_UNITS:
        return None
    code = without_comments(text)
    is_unit = _C_OPENING.match(code) and not _INCLUDE_GUARD.match(code)
    if not (file.is_named or by_suffix or is_unit) or _METAL.search(code):
        return None
    if defined := [api for api in (_OPENCL, _CUDA) if _defines_a_kernel(code, api)]:
        return by_suffix if by_suffix in defined else defined[0]
    # Its kernels may be in headers or behind macros. Only a compiler can say that it has none.
    if by_suffix:
        is_other = _LISP_OPENING.match(code) or launches_kernels(Region.of(text.encode()))
        return None if is_other else by_suffix
    if _MACRO_OF_KERNELS.search(code) or (file.is_named and _FUNCTION_BODY.search(code)):
        return next((api for api in (_OPENCL, _CUDA) if _OWN_WORDS[api].search(code)), None)
    return None


def _defines_a_kernel(code: str, api: Api) -> bool:
    """It wants the look of a definition or an instantiation, so that prose does not match."""
    return any(
        header[0].startswith("template")
        or ("(" in header[0] and code.startswith("{", header.end()))
        for header in _HEADERS[api].finditer(code)
    )
