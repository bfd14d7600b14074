"""Bytes to `Module`. Nothing that is read here is ever loaded or run."""
