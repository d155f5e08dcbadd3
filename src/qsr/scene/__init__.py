"""The map: records, operations, `scene.md`, the store and the vocabulary."""
