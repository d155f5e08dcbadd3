"""Making training data, and training on it."""
