"""What services and loggers put at the start of every line, and so inside a wrapped message."""

import re

_TIME = r"\d\d:\d\d:\d\d(?:[.,]\d++)?+"
_LEVEL = r"(?:DEBUG|INFO|WARN(?:ING)?+|ERROR|CRITICAL|FATAL)"
# A bare word before a colon may be the message's own, and so may a library's name.
_LOGGER = r"(?:root|__main__|(?![\w.]*?\.so\b)[a-z_]\w*+(?:\.\w++)++)"
_AFTER_A_TIME = (
    r" ++\d++ ++\d++ [A-Z] [^:\n]{1,40}+:",  # logcat
    r" [\w.-]++ [\w./-]++\[\d++\]:",  # the journal
    r" std(?:out|err) [FP](?= )",  # Kubernetes
    rf"(?: - [\w.]++(?= - ))?+ (?:[-|] )?+{_LEVEL}\b(?: ++[-|](?= )|:| ++{_LOGGER}:)?+",
)
_STAMPS = (
    r"\[[^\]\n]{1,60}+\]:?+",
    rf"(?:[\d/-]{{5,10}}+[T ])?+{_TIME}(?:Z| ?+[+-]\d\d:?+\d\d)?+(?:{'|'.join(_AFTER_A_TIME)})?+",
    r"[\w.-]{1,60}+ ++\|(?=\s)",  # Compose
    rf"[A-Z][a-z][a-z] ++\d++ {_TIME} [\w.-]++ [\w./-]++(?:\[\d++\])?+:",  # syslog
    rf"{_LEVEL}:[\w.]++:",
    rf"[IWEF]\d{{4}} {_TIME} ++\d++ [^\]\n]{{1,80}}+\]",  # glog
    r"\([^)\n]{0,60}?pid=[^)\n]{1,40}+\)",  # Ray and vLLM
    r"#\d++ [\d.]++|E(?= )|>",  # BuildKit, pytest and mail
)
_LINE_START = re.compile(rf"\n[ \t]*+(?:(?:{'|'.join(_STAMPS)})[ \t]*+)++")


def without_stamps(log: str) -> str:
    return _LINE_START.sub("\n", f"\n{log}")
