"""Where records come from, and how far each source has been read."""
