"""The stacked trainer and what it is fed."""
