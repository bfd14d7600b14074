"""What a program can see of the commands: their flags, and their exit codes and JSON keys."""

import argparse
import json

from kernelcheck.cli import main

CONVOLUTION = "--data 1x4x8x8 --weight 4x4x3x3"
COMMANDS = (
    "scan blur.cl",
    "scan blur.cl --baseline baseline.json",
    "scan blur.cl --no-config --device gtx-1080",
    "scan blur.cl --no-config",
    "scan blur.cl --list",
    "scan blur.cl --no-config --device adreno-830",
    "scan absent.cl",
    "scan blur.cl --device absent",
    "scan copy.cu --no-config --device a100",
    "devices list gtx",
    "devices show every-key.toml",
    "devices compare gtx-1080 adreno-650",
    "devices target gtx-1080",
    "devices import deviceQuery.txt --output saved",
    "explain build.log",
    "explain blur.cl",
    "doctor",
    f"retune {CONVOLUTION} --no-config --device gtx-1080 --api opencl --output conv.so",
    f"retune {CONVOLUTION} --no-config --device gtx-1080 --output conv.exe",
)


def flags(parser=None, path=""):
    """Each command's options and positional arguments, with the choices that they take."""
    parser = parser or main._parser(list(main._COMMANDS))
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, command in action.choices.items():
                yield from flags(command, f"{path}{name} ")
        else:
            for flag in action.option_strings or [action.metavar]:
                yield from (f"{path}{flag} {each}".strip() for each in action.choices or [""])


def keys(value, path=""):
    """Each path down a document. Tables that are keyed by a user's names end it."""
    if isinstance(value, list):
        yield from (each for item in value for each in keys(item, path))
    elif isinstance(value, dict) and not path.endswith((".values", "matrix.devices")):
        for key, item in value.items():
            yield from (f"{path}.{key}", *keys(item, f"{path}.{key}"))


def outcome(status, output):
    return {"exit": status, "keys": sorted(set(keys(json.loads(output or "null"))))}
