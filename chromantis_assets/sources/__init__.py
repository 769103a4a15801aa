"""Readers that turn what the CDC publishes into releases."""
