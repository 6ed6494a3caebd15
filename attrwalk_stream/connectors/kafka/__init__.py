"""Kafka: reading topics, and sending events and results."""
