"""Files of events, and files of pairs to score."""
