"""The changing graph: which edges are live, their exact graphlet counts, and who did what when."""
