"""The order of the stages and of a commit, recovery, and upkeep."""
