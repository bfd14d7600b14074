"""Run a new schedule, to compare its numbers and to time it."""
