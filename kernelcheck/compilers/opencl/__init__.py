"""OpenCL C, measured with Clang's front end."""
