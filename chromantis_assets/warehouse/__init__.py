"""Immutable Parquet, and the DuckDB queries over it."""
