# What the navigator is doing.

string stage  # driving, looking, searching or exploring
string id     # the object that it is going to, if there is one yet
string label
geometry_msgs/PoseStamped goal
float64 distance  # metres to the goal, in a straight line
