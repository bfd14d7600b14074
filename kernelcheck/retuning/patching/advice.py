"""A recovered workload in words, and as the command that would tile it afresh."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from kernelcheck.retuning.patching.identifying import Computation
from kernelcheck.retuning.patching.products import Product, Shape
from kernelcheck.vocabulary.findings import as_argument
from kernelcheck.vocabulary.launches import describe_sizes
from kernelcheck.vocabulary.tails import OPERATORS, Leaf, Parameter, Step, Tail, Total, evaluate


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


def retune_command(
    product: Product, dtype: str, devices: Iterable[str], fused: Sequence[str] = ()
) -> str | None:
    """None for what shapes on the command line cannot describe."""
    if not product.windows or product.weight_layout == "O*I":
        return None
    options = [*_settings(product).items(), *[("dtype", dtype)] * (dtype != "float32")]
    options += [("fuse", ",".join(fused))] * bool(fused)
    options += [("device", as_argument(name)) for name in devices]
    words = " ".join(f"--{name} {value}" for name, value in options)
    return f"kernelcheck retune {words} --output conv.so"


def fused_steps(tail: Tail, extras: Mapping[int, Shape], output: Shape) -> list[str] | None:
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
    earlier = fused_steps(inner, extras, output)
    return None if earlier is None else [*earlier, step]
