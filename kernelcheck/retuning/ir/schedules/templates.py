"""Every template. Each uses only a `Schedule`'s primitives, so that its trace can be recorded."""

from collections.abc import Callable

import tvm
from tvm import s_tir

from kernelcheck.retuning.ir.nodes import Node
from kernelcheck.retuning.ir.schedules import direct, generic
from kernelcheck.retuning.worker_messages import Recipe
from kernelcheck.vocabulary.repairs import Strategy

_TEMPLATES: dict[Strategy, Callable[[Node, Recipe], None]] = {
    Strategy.TILED: direct.apply,
    Strategy.GENERIC: generic.apply,
}


def scheduled(plain: Node, recipe: Recipe) -> Node:
    """A `Schedule`."""
    schedule = s_tir.Schedule(tvm.IRModule({"main": plain}))
    _TEMPLATES[recipe.strategy](schedule, recipe)
    generic.spread_the_rest(schedule, recipe.spread)
    return schedule
