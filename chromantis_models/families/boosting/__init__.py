"""The family of boosted trees."""
