"""Small shared libraries for any processor, from Clang and lld."""

from tests.builders.binaries import zig


def library(path, needs=(), triple="aarch64-linux-gnu", options=(), version=None):
    """It defines a function named after itself, and calls that of each library in `needs`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    own, *others = (each.name.partition(".")[0].replace("+", "x") + "_f" for each in (path, *needs))
    source, code = path.with_name("source.c"), path.with_name("code.o")
    calls = "".join(f"void {name}(void); {name}();" for name in others)
    source.write_text(f"void {own}(void) {{ {calls} }}")
    zig("clang", "-target", triple, "-fPIC", "-c", source, "-o", code)
    source.write_text(f"{version} {{ global: *; }};")
    script = [f"--version-script={source}"] if version else []
    zig("ld.lld", "-shared", f"-soname={path.name}", *script, *options, code, *needs, "-o", path)
    source.unlink()
    code.unlink()
    return path
