"""Procedural models of the things in a home. Each stands on z = 0 with its front towards -y."""
