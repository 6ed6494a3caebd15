"""Arrays, compiled kernels and saved state, which the stages are built from."""
