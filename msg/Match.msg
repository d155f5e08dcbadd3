# An object that fits a question.

string id
string label
geometry_msgs/Point center
geometry_msgs/Vector3 size  # along the box's own axes; zero for an object known only as a point
float64 score
string reason
