"""Rehearsing a round and its faults in a copy of the home."""
