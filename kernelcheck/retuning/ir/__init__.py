"""All that touches TVM. It runs in a worker process, because TVM can crash on bad IR."""
