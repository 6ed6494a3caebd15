"""Link prediction: pair features, training examples sampled from the stream, and the scorer."""
