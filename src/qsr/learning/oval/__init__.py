"""OVAL: pictures to annotations, and annotations to map-repair problems, without a person's labels."""
