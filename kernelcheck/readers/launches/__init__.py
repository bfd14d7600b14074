"""The grid, block and dynamic shared memory that TVM's host code gives each kernel."""
