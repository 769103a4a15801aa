"""Drafting a home's problem and sources from a user's table."""
