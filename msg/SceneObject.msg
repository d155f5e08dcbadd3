# One entry of the map. Lengths are metres in the map's frame.

string id
string label
string description
geometry_msgs/Point center
geometry_msgs/Vector3 size            # along the box's own axes; zero for an object known only as a point
geometry_msgs/Quaternion orientation  # box to map
uint8[<=3] color                      # the dominant colour in sRGB; empty if unknown
string room
float64 confidence                    # how likely the label is right
diagnostic_msgs/KeyValue[] attributes
string[] pinned                       # the fields that a person set, which the mapper leaves alone
