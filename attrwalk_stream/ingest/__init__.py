"""Turns raw records into events: parses their times, drops duplicates and numbers their nodes."""
