"""Code and an architecture to `Usage`, through real compilers. Nothing here knows a limit."""
