# One step of a task's plan, in the map's frame.

string action  # go_to, look_at, pick, place, move or report
string id      # the object that it is about, if any
string text
string where   # of a place or a move: on, in, next_to, room, floor, asker, aside or back
string target  # the id of what the object ends on, in or next to
geometry_msgs/Point[<=1] position  # where the object's centre ends
geometry_msgs/Pose[<=1] pose       # where the robot ends
geometry_msgs/Point[] way          # of a move: the corners of the way of the object's centre
