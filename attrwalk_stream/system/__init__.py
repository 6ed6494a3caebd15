"""What the product needs of the machine: threads, signals, memory, files, progress and a cluster."""
