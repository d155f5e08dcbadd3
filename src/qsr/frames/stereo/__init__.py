"""Depth for colour images that come without it, by multi-view stereo."""
