"""Cameras, poses, boxes and voxels. Lengths are metres and angles radians."""
