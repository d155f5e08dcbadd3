"""ROS 2 nodes: they convert messages, call the `qsr` library and publish."""
