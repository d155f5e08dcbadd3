"""From words to objects."""
