"""Releases, submissions and the watch over them."""
