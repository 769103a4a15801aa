"""One function for each asset. None of them knows Dagster."""
