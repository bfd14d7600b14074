"""The frozen values and errors that every layer shares. No I/O happens here."""
