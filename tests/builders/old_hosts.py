"""Host functions that check their arguments in the words of TVM's releases before 0.24."""

from tests.builders.binaries import zig

# For each era: how it names an argument, and how it writes the check of one size.
ERAS = {
    "0.4": ("arg{n}", "(int32({name}.shape[{axis}]) == {size})"),
    "0.7": ("arg{n}", "({size} == int32({name}.shape[{axis}]))"),
    "0.10": ("arg.placeholder", "({size} == int32({name}.shape[{axis}]))"),
    "0.14": ("{function}.p{n}", '{size} == T.Cast("int32", {function}_p{n}_shape[{axis}])'),
    "0.19": ("{function}.var_p{n}", "{function}_var_p{n}_shape[{axis}] == T.int64({size})"),
}


def _checks(function, shapes, era):
    naming, comparison = ERAS[era]
    yield f"count != {len(shapes)}", f"{function}: num_args should be {len(shapes)}"
    for n, shape in enumerate(shapes):
        name = naming.format(n=n, function=function)
        yield f"t[{n}]->rank != {len(shape)}", f"{name}.ndim is expected to equal {len(shape)}"
        is_other = f"t[{n}]->code != 2 || t[{n}]->bits != 32"
        yield is_other, f"{name}.dtype is expected to be float32"
        for axis, size in enumerate(shape):
            test = comparison.format(name=name, axis=axis, size=size, n=n, function=function)
            text = f"Argument {name}.shape[{axis}] has an unsatisfied constraint"
            message = f"Assert fail: {test}, {text}" + f": {test}" * (era != "0.4")
            if size != "n":  # The first use of a symbol defines it, and is not checked.
                yield f"t[{n}]->shape[{axis}] != {size}", message


def host_object(path, functions, era, triple="x86_64-linux-gnu"):
    lines = [
        "typedef struct { int rank; char code, bits; long long *shape; } Tensor;",
        "void (*__TVMAPISetLastError)(const char *); int compute(Tensor **);",
    ]
    for function, shapes in functions.items():
        lines.append(f"int {function}(Tensor **t, int *types, int count) {{")
        for test, message in _checks(function, shapes, era):
            quoted = message.replace('"', '\\"')
            lines.append(f'if ({test}) {{ __TVMAPISetLastError("{quoted}"); return -1; }}')
        lines.append("return compute(t); }")
    path.with_suffix(".c").write_text("\n".join(lines))
    zig("clang", "-target", triple, "-O2", "-fPIC", "-c", path.with_suffix(".c"), "-o", path)
    return path
