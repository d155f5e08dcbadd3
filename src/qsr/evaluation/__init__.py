"""Scoring against truth."""
