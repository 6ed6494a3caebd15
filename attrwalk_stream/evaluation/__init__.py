"""Temporal evaluation: the product's own stages on a stream's past, judged on its future."""
