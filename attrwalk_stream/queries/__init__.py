"""Every read of a store, once, for Python, the commands, HTTP and the writer's socket."""
