"""Setting a new home up for a hub: from a description that ships, or from a survey of its repository."""
