"""Kernel ids: unique in one report, and the same in the next build."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath

from kernelcheck.vocabulary.architecture import Architecture
from kernelcheck.vocabulary.modules import Api


@dataclass(frozen=True)
class KernelPlace:
    input: str
    api: Api
    name: str
    architecture: Architecture | None


def assign_ids(places: Sequence[KernelPlace]) -> list[str]:
    """`cuda:name@sm_61`. Builds move and are renamed, so the file is named only to settle a tie."""
    plain = [
        f"{place.api}:{place.name}" + (f"@{place.architecture}" if place.architecture else "")
        for place in places
    ]
    inputs = defaultdict(set)
    for base, place in zip(plain, places, strict=True):
        inputs[base].add(place.input)

    ids = []
    seen: Counter[str] = Counter()
    for base, place in zip(plain, places, strict=True):
        qualified = f"{PurePath(place.input).name}/{base}" if len(inputs[base]) > 1 else base
        seen[qualified] += 1
        ids.append(qualified if seen[qualified] == 1 else f"{qualified}#{seen[qualified]}")
    return ids
