"""Workloads and their tilings, as arithmetic. Nothing here needs TVM."""
