"""Recordings and image decoding."""
