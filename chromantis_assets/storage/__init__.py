"""The home and its paths, atomic files and hashes."""
