"""Files of source: which language they are in, and what they include."""
