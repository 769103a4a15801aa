"""The forecast hubs: their rounds, their configuration and their files."""
