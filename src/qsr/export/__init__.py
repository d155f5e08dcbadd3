"""The labelled point cloud, and a map in the formats of other tools."""
