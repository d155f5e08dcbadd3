# The whole map at one revision.

std_msgs/Header header
uint64 revision
geometry_msgs/Vector3 up
SceneObject[] objects
