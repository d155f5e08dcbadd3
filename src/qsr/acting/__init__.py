"""Goals, errands and search: from an answer to a robot beside the object."""
