"""Names and profile files to `Device`."""
