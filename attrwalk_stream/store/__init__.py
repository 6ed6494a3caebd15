"""The store: one DuckDB file with the event log, source positions, checkpoint and users' tables."""
