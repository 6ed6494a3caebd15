"""Directed patterns in time: bursts, fan-in and fan-out, money that is passed on, scatter-gather and cycles."""
