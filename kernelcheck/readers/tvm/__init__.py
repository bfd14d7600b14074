"""The blob in which TVM serialises its device modules, releases 0.4 to 0.27."""

SYMBOL_SUFFIXES = (b"__tvm_dev_mblob", b"__tvm_ffi_library_bin", b"__tvm_ffi__library_bin")
"""Of a blob's symbol. Suffixes, because Mach-O and system libraries put a prefix in front."""
