"""Counts in words."""


def count_of(number: float, noun: str) -> str:
    """Return a number with its noun, such as "1 edge" or "2,500 edges"."""
    return f"{number:,.12g} {noun}{'' if number == 1 else 's'}"
