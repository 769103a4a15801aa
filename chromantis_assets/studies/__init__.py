"""Grids of recipes, folds and seeds, and their rankings."""
