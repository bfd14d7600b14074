"""Learn what a built kernel computes, by running it."""
