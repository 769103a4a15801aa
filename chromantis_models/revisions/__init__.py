"""Reporting errors: artificial histories, correction models and nowcasts."""
