"""Whether the target's dynamic loader will take a file and its libraries."""
