"""The stacked trainer, with its layers, optimizer and random streams."""
