"""AutoTVM's tuning logs, read without TVM."""
