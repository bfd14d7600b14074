"""OpenCL's extensions. The front end reports it, since only that knows what source needs."""

from kernelcheck.rules.specs import RuleSpec

SPEC = RuleSpec(
    summary="The kernel needs an OpenCL extension that the device may lack",
    subject="OpenCL extensions",
)
