"""`Role2Vec`: the attributed-walk framework on static graphs, with the stream's own kernels."""
