"""Failure logs to diagnoses, and the state of this installation."""
