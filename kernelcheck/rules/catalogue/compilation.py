"""The compilers report it."""

from kernelcheck.rules.specs import RuleSpec

SPEC = RuleSpec(summary="The code does not compile for the device")
