"""Which files of a bundle are one file, built for several platforms."""

import re
from typing import NamedTuple

from kernelcheck.vocabulary.hosts import Host, parse_host
from kernelcheck.vocabulary.origins import Origin
from kernelcheck.vocabulary.processors import ANY_PROCESSOR

_FOR_ANOTHER = -1


def _word(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z0-9])(?:{pattern})(?![a-z0-9])")


_PROCESSOR = _word(rf"{ANY_PROCESSOR}|mips(?:64)?(?:el)?")
# Android comes first, since its triples say "linux" too.
_SYSTEMS = {
    "android": _word("android(?:eabi)?"),
    "linux": _word(r"(?:many|musl)?linux[0-9]*"),
    "windows": _word(r"win(?:32|64|dows)?|mingw(?:32|64)?|(?<=\.)(?:dll|pyd|exe|lib|obj)$"),
    "macos": _word(r"darwin|macosx?|osx|(?<=\.)dylib$"),
}
_REST_OF_A_TRIPLE = _word("gnu(?:eabi(?:hf)?)?|musl|msvc|pc|unknown|apple")
_SUFFIXES = {
    r"(?:\.(?:cpython-|cp)[0-9][\w-]*|\.abi3)?(?:\.[0-9]+)*\.(?:so|dll|dylib|pyd)[.0-9]*": ".so",
    r"\.lib": ".a",
    r"\.obj": ".o",
    r"\.exe": "",
}


class Place(NamedTuple):
    bundle: str
    """The folder or the archive that was given."""
    path: str

    @property
    def role(self) -> tuple[str, ...]:
        """What is left without all that tells one platform's build from another's."""
        folder, _, name = self.path.rpartition("/")
        for spellings, suffix in _SUFFIXES.items():
            name = re.sub(f"{spellings}$", suffix, name)
        path = f"{folder}/{name.removeprefix('lib')}"
        for words in (_PROCESSOR, *_SYSTEMS.values(), _REST_OF_A_TRIPLE):
            path = words.sub("", path)
        parts = (" ".join(re.findall(r"[^-_.]+", part)) for part in path.split("/"))
        return self.bundle, *filter(None, parts)

    @property
    def abi_folder(self) -> "Place | None":
        """The innermost folder around it that is named after a platform."""
        folders = self.path.split("/")[:-1]
        while folders and not any(_platform_in(folders[-1])):
            folders.pop()
        return Place(self.bundle, "/".join([*folders, ""])) if folders else None

    def fit(self, host: Host) -> int:
        """How much of the host its path names. Below zero if that names another platform."""
        pairs = zip(_platform_in(self.path), host, strict=True)
        agreements = [named == own for named, own in pairs if named and own]
        return len(agreements) if all(agreements) else _FOR_ANOTHER


def place_of(origin: Origin) -> Place:
    bundle = origin.found_in or origin.input
    inside = origin.input.removeprefix(bundle).replace("\\", "/")
    return Place(bundle, "/".join([inside, *origin.binary.members]).lower())


def _platform_in(path: str) -> tuple[str | None, str | None]:
    system = next((name for name, words in _SYSTEMS.items() if words.search(path)), None)
    processor = next(reversed(_PROCESSOR.findall(path)), None)
    try:
        return processor and parse_host(processor).processor, system
    except ValueError:
        return processor, system


class Abis:
    """What a bundle offers one host. A program picks among its builds by path, and so does this."""

    def __init__(self, suiting: list[Place], host: Host) -> None:
        self._host = host
        self._best_fits: dict[tuple[str, ...], int] = {}
        for place in suiting:
            best = self._best_fits.get(place.role, _FOR_ANOTHER)
            self._best_fits[place.role] = max(best, place.fit(host))
        folders = filter(None, (place.abi_folder for place in suiting))
        self._own_folders = {folder.role for folder in folders if folder.fit(host) > 0}

    def is_for_another(self, place: Place) -> bool:
        return place.fit(self._host) == _FOR_ANOTHER

    def has_twin_of(self, place: Place) -> bool:
        return self._best_fits.get(place.role, _FOR_ANOTHER) > place.fit(self._host)

    def has_twin_of_its_folder(self, place: Place) -> bool:
        folder = place.abi_folder
        return bool(folder and self.is_for_another(folder) and folder.role in self._own_folders)
