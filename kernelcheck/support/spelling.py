"""Help with a word that was mistyped."""

from collections.abc import Iterable

_MOST_LISTED = 30


def suggestion(word: str, known: Iterable[str]) -> str:
    import difflib

    words = list(known)
    cutoff = 0.5 if len(words) <= _MOST_LISTED else 0.0
    close = difflib.get_close_matches(word.lower(), words, n=1, cutoff=cutoff)
    return f"did you mean {close[0]}?" if close else f"those known are {', '.join(words)}"
