"""What a record means: its time, whether it is a duplicate, and the numbers of its nodes."""
