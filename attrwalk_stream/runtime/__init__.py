"""Runs the pipeline's stages, commits their results, and recovers and rebuilds stores."""
