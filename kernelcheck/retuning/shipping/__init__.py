"""From repaired IR to the file that a device loads."""
