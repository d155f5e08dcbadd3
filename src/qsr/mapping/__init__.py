"""From frames to operations."""
