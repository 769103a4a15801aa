"""Simulated epidemics, published as hubs publish real ones."""
