"""Where events come from, and the rules that decide what counts as one."""
