"""Live devices. A driver can crash or hang, so these modules run in a worker process."""
