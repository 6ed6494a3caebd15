"""Queries on a store, shared by the Python API, the commands, HTTP and the writer's socket."""
