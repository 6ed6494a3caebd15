"""System support: threads, signals, memory, files, progress reporting and Ray clusters."""
