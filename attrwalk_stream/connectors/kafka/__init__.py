"""Kafka: reading a topic, and sending events and results."""
