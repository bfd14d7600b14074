"""Find the data behind a symbol in a library, an executable or an object."""
