"""A recovered workload in words, and as the command that would tile it afresh."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from kernelcheck.readers.tvm.arguments import Argument
from kernelcheck.tilings.convolutions import DTYPES
from kernelcheck.tilings.epilogues import OPERATORS, Leaf, Parameter, Step, Tail, Total, evaluate
from kernelcheck.tilings.products import Computation, Product, Shape, possible_roles, products_of
from kernelcheck.vocabulary.findings import as_argument
from kernelcheck.vocabulary.launches import describe_sizes

_OF_RELAY = re.compile(r"^(?:tvmgen|vm_mod)_|_kernel\d+$")


def describe_workload(computation: Computation) -> str:
    product, outline = computation.product, computation.outline
    kind = "convolution" if product.windows else "matrix product"
    settings = ", ".join(f"{name} {value}" for name, value in _settings(product).items())
    tail = "" if isinstance(outline.tail, Total) else f"; then {_formula(computation)}"
    return f"a {outline.dtype} {kind}: {settings}{tail}"


def _settings(product: Product) -> dict[str, str]:
    found = {
        each.name: describe_sizes(dimension.extent for dimension in each.dimensions)
        for each in product.workload.operands
    }
    if not (windows := product.windows):
        return found
    return found | {
        "layout": product.data_layout.replace("*", "DHW"[-len(windows) :]),
        "stride": _listed(each.stride for each in windows),
        "padding": _listed([*(w.before for w in windows), *(w.after for w in windows)]),
        "dilation": _listed(each.dilation for each in windows),
    }


def _listed(numbers: Iterable[int]) -> str:
    texts = list(map(str, numbers))
    return texts[0] if len(set(texts)) == 1 else ",".join(texts)


def _formula(computation: Computation) -> str:
    def leaf(term: Leaf) -> str:
        if isinstance(term, Parameter):
            return f"[{describe_sizes(computation.extras[term.position])}]"
        return "sum" if isinstance(term, Total) else f"{term:g}"

    def writer(operator: str) -> Callable[..., str]:
        if operator.isalpha() or operator == "?":
            return lambda *operands: f"{operator}({', '.join(operands)})"
        return lambda left, right: f"({left} {operator} {right})"

    return evaluate(computation.outline.tail, leaf, {each: writer(each) for each in OPERATORS})


@dataclass(frozen=True)
class Adviser:
    """The next best thing, for a kernel that is not replaced."""

    kernel: str
    device_names: Sequence[str]

    def on_computation(self, computation: Computation) -> Iterator[str]:
        yield f"it is {describe_workload(computation)}"
        product, outline = computation.product, computation.outline
        output = tuple(axis.extent for axis in product.workload.spatial)
        fused = _fused_steps(outline.tail, computation.extras, output)
        lead = "to tile it afresh" + ", without its tail" * (fused is None)
        yield from self._command(lead, product, outline.dtype, fused or ())

    def on_shapes(self, arguments: Sequence[Argument]) -> Iterator[str]:
        for roles in possible_roles([each.shape for each in arguments], element_bytes=4)[:1]:
            lead = "by those shapes alone, not confirmed, and with no tail"
            yield from self._command(lead, next(products_of(roles.operands)), arguments[0].dtype)

    def _command(
        self, lead: str, product: Product, dtype: str, fused: Sequence[str] = ()
    ) -> Iterator[str]:
        """Nothing, for what shapes on the command line cannot describe."""
        if not product.windows or product.weight_layout == "O*I" or dtype not in DTYPES:
            return
        options = [*_settings(product).items(), *[("dtype", dtype)] * (dtype != "float32")]
        options += [("fuse", ",".join(fused))] * bool(fused)
        options += [("device", as_argument(name)) for name in self.device_names]
        # An old runtime does not load what today's TVM builds, but its own TVM applies a log.
        wants_a_log = _OF_RELAY.search(self.kernel) and _has_a_template(product)
        options.append(("output", "tiled.log" if wants_a_log else "tiled.so"))
        yield f"{lead}: kernelcheck retune {' '.join(f'--{n} {value}' for n, value in options)}"


def _has_a_template(product: Product) -> bool:
    data, weight = product.workload.operands
    is_nchw = product.data_layout == "NC*" and len(product.windows) == 2
    return is_nchw and weight.dimensions[1].extent in (1, data.dimensions[1].extent)


def _fused_steps(tail: Tail, extras: Mapping[int, Shape], output: Shape) -> list[str] | None:
    """None for a tail that `--fuse` has no words for."""
    match tail:
        case Total():
            return []
        case Step("min", (Step("max", (inner, 0.0)), 6.0)) | Step(
            "max", (Step("min", (inner, 6.0)), 0.0)
        ):
            step = "relu6"
        case Step("max", (inner, 0.0)):
            step = "relu"
        case Step("+", (inner, Parameter(position))) | Step("+", (Parameter(position), inner)):
            step = "residual" if extras[position] == output else "bias"
        case _:
            return None
    earlier = _fused_steps(inner, extras, output)
    return None if earlier is None else [*earlier, step]
