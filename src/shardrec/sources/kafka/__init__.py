"""A Kafka topic as an input."""
