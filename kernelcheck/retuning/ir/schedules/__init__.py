"""Ways to schedule a plain function."""
