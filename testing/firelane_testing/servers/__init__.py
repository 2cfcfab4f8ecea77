"""Kafka, Postgres and Redis for tests."""
