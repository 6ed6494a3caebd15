"""The attributed-walk framework on graphs that stand still, with the stream's own kernels."""
