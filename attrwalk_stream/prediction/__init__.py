"""Link prediction: features of a pair, examples that the stream labels itself, and the scorer."""
