"""A season's replay, with its hub files and scores."""
