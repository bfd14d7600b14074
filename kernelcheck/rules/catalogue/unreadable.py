"""The readers report it."""

from kernelcheck.rules.specs import RuleSpec

SPEC = RuleSpec(summary="Something could not be read")
