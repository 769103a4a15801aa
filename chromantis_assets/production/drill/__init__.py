"""Rehearsing a Wednesday and its faults in a copy of the home."""
