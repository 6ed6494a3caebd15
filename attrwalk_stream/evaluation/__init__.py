"""Temporal evaluation: runs the production pipeline on a stream's past, and tests it on the later events."""
