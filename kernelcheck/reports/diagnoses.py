"""`explain` and `doctor`, as text and as JSON."""

from collections.abc import Iterator, Sequence

from kernelcheck.reports.json_text import dump, encode, picked
from kernelcheck.reports.terminal import printable, wrapped
from kernelcheck.vocabulary.diagnoses import Ability, Diagnosis

_MAX_SHOWN = 20


def diagnoses_text(diagnoses: Sequence[Diagnosis]) -> str:
    if not diagnoses:
        return "Nothing in this log was recognised.\n"
    sections = []
    for each in diagnoses[:_MAX_SHOWN]:
        title = wrapped(each.rule or f"one of: {', '.join(each.possible_rules)}")
        sections.append(f"{title}\n{wrapped(each.message, '  ')}\n  next: {printable(each.remedy)}")
    if len(diagnoses) > _MAX_SHOWN:
        sections.append(f"and {len(diagnoses) - _MAX_SHOWN:,} more, which --format json lists")
    return "\n\n".join(sections) + "\n"


def diagnoses_json(diagnoses: Sequence[Diagnosis]) -> Iterator[str]:
    keys = ("rule", "possible_rules", "kernel", "used", "limit", "message", "remedy")
    return dump({"diagnoses": (encode(picked(each, keys)) for each in diagnoses)})


def abilities_text(abilities: Sequence[Ability]) -> str:
    lines = ["Cubins, fatbins, AMD code objects and host code need nothing more.", ""]
    for each in abilities:
        lines.append(wrapped(f"{each.name}: {each.found or 'missing'}"))
        lines.append(f"  for {each.makes_checkable}")
        lines += [] if each.found else [f"  add: {printable(each.remedy)}"]
    return "\n".join(lines) + "\n"


def abilities_json(abilities: Sequence[Ability]) -> Iterator[str]:
    keys = ("name", "found", "makes_checkable")
    documents = (
        picked(each, keys) | {"remedy": None if each.found else each.remedy} for each in abilities
    )
    return dump({"abilities": map(encode, documents)})
