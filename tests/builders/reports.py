"""The gist of a report, to compare in one line."""


def sizes(report):
    return {kernel.name: kernel.static_shared_bytes for kernel in report.kernels}


def found(report):
    return [(finding.severity, finding.rule) for finding in report.findings]
