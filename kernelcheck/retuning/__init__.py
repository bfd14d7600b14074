"""Reschedule the functions that overflow, and prove the result before it is written."""
