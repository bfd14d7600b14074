"""Pure functions from usage and limits to problems."""
