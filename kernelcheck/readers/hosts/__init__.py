"""Find and read the symbols and code of libraries, executables and objects."""
