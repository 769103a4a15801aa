"""Scores of any forecasts against the final values."""
