"""The blob in which TVM serialises its device modules, releases 0.4 to 0.27."""
