"""Fatbins, cubins and PTX."""
