"""Role discovery, classification, alignment, comparison and anomalies. Users call them as `tasks`."""
