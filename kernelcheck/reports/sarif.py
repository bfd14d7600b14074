"""A scan as SARIF 2.1.0, for code scanning services and editors."""

import hashlib
import json
from importlib.metadata import version
from pathlib import Path
from urllib.parse import quote

from kernelcheck.reports.json_text import Document
from kernelcheck.reports.summaries import NOTHING_JUDGED
from kernelcheck.reports.terminal import printable
from kernelcheck.vocabulary.findings import Finding, Rule, Severity, subject_of
from kernelcheck.vocabulary.scans import ScanReport

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
_MEANINGS = {
    Rule.SHARED_MEMORY: "A block needs more on-chip memory than the device has",
    Rule.THREADS_PER_BLOCK: "A block has too many threads",
    Rule.BLOCK_SIZE: "One side of a block is too long, or is not what the kernel requires",
    Rule.GRID_SIZE: "One side of the grid is too long",
    Rule.REGISTERS: "A thread or a block needs too many registers",
    Rule.REGISTER_SPILL: "Registers spill to memory, which is slow",
    Rule.PRIVATE_MEMORY: "A thread needs too much memory of its own",
    Rule.CONSTANT_MEMORY: "The kernel needs too much constant memory",
    Rule.PARAMETER_SIZE: "The kernel's parameters are too large",
    Rule.EXTENSION: "The kernel needs an OpenCL extension that the device may lack",
    Rule.COMPILATION: "The code does not compile for the device",
    Rule.KERNEL_IMAGE: "The file holds no code that the device runs",
    Rule.PTX_VERSION: "The device's driver is too old for the code",
    Rule.HOST_ARCHITECTURE: "The file is for another processor or system",
    Rule.MISSING_LIBRARY: "The target lacks a library that the file needs",
    Rule.SYMBOL_VERSION: "A library on the target is too old for the file",
    Rule.BUDGET: "The kernel passes a budget in the project's settings",
    Rule.UNSUPPORTED: "Something could not be measured or judged",
    Rule.UNREADABLE: "Something could not be read",
}


def scan_sarif(report: ScanReport) -> str:
    rules = [{"id": rule, "shortDescription": {"text": _MEANINGS[rule]}} for rule in Rule]
    invocation: dict[str, object] = {"executionSuccessful": bool(report.devices)}
    if not report.devices:
        notice = {"level": "error", "message": {"text": NOTHING_JUDGED}}
        invocation["toolExecutionNotifications"] = [notice]
    run = {
        "tool": {
            "driver": {"name": "kernelcheck", "version": version("kernelcheck"), "rules": rules}
        },
        "invocations": [invocation],
        "results": [_result(each, report.strict) for each in (*report.findings, *report.waived)],
        "properties": {"verdict": report.verdict},
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _result(finding: Finding, strict: bool) -> Document:
    # Viewers hide a result of any other kind, and what went unchecked must be seen.
    is_error = finding.severity is Severity.ERROR or (
        strict and finding.severity is Severity.WARNING
    )
    lead = "Not checked: " * (finding.severity is Severity.UNCHECKED)
    identity = (subject_of(finding)._replace(input=_uri(finding.input)), finding.kernel_id)
    result: dict[str, object] = {
        "ruleId": finding.rule,
        "ruleIndex": list(Rule).index(finding.rule),
        "level": "error" if is_error else "warning",
        "message": {"text": _plain(f"{lead}{finding.message}. Fix: {finding.remedy}")},
        "locations": [_location(finding)],
        "partialFingerprints": {
            "kernel/v1": hashlib.sha256(json.dumps(identity).encode()).hexdigest()
        },
        "properties": {
            name: getattr(finding, name)
            for name in ("severity", "device", "member", "kernel_id", "used", "limit")
        },
    }
    if finding.waiver:
        result["suppressions"] = [{"kind": "external", "justification": finding.waiver}]
    if finding.is_new is not None:
        result["baselineState"] = "new" if finding.is_new else "unchanged"
    return result


def _plain(text: str) -> str:
    """In SARIF's plain text, brackets make a link and braces a placeholder."""
    escapes = {"\\": "\\\\", "[": "\\[", "]": "\\]", "{": "{{", "}": "}}"}
    return printable(text).translate(str.maketrans(escapes))


def _location(finding: Finding) -> Document:
    physical: dict[str, object] = {"artifactLocation": {"uri": _uri(finding.input)}}
    if finding.line and not finding.member:
        physical["region"] = {"startLine": finding.line}
    if finding.kernel is None:
        return {"physicalLocation": physical}
    kernel = {"name": finding.readable_kernel, "decoratedName": finding.kernel, "kind": "function"}
    return {"physicalLocation": physical, "logicalLocations": [kernel]}


def _uri(name: str) -> str:
    """From the current folder where it can be, since services match paths to a checkout."""
    path = Path(name)
    if path.is_absolute() and not path.is_relative_to(Path.cwd()):
        return path.as_uri()
    relative = path.relative_to(Path.cwd()) if path.is_absolute() else path
    return quote(relative.as_posix(), errors="surrogateescape")
