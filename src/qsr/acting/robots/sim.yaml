# The robot of the simulated home.
recording:
  world_frame: map
robot:
  width: 0.44
  height: 1.3
  camera_height: 1.2
  goal_tolerance: 0.1
  yaw_tolerance: 0.1
  head: pan_tilt
  arm_reach: [0.25, 1.1]
  arm_heights: [0.0, 1.6]
  payload: 3.0
  push_limit: 30.0
