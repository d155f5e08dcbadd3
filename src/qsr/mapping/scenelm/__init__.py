"""The updater in which one vision-language model writes the operations."""
