"""The family of neural networks."""
