"""Reporting errors: artificial histories and correction models."""
