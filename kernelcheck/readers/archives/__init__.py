"""Compressed streams, and archives as lists of members. Nothing is extracted by name."""
