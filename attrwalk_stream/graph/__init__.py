"""The changing graph: its live edges, their exact graphlet counts, and the history of each node and pair."""
