"""One module or package for each member of `Api`, named by its value.

Each has `TRAITS`, an `ApiTraits`. It may have `READERS`, an `ApiReaders`, and `measurers()`, which
gives a `Measurer` for each kind of text. Whatever has no entry goes unchecked.
"""
