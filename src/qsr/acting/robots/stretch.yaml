# Hello Robot Stretch with stretch_ros2: its driver, the head's RealSense and stretch_nav2.
recording:
  color_topic: /camera/color/image_raw
  depth_topic: /camera/aligned_depth_to_color/image_raw
  camera_info_topic: /camera/color/camera_info
  world_frame: map
robot:
  driver: stretch
  frame: base_link
  width: 0.44  # with the arm stowed
  height: 1.45
  camera_height: 1.3
  head: pan_tilt
  head_action: /stretch_controller/follow_joint_trajectory
  pan_range: [-3.6, 1.45]
  # The camera is on its side, so its view is tall and narrow.
  sweep_tilts: [-0.5]
  sweep_step: 0.6
  swing_limit: 0.2
  # From stretch_ros2: the lift rises 1.09 m, the arm extends 0.5 m, and the fingers are 0.171 m long and
  # open by 0.09 m. The other figures are cautious estimates. It is not made to move furniture.
  arm_side: right
  # A level hand is 0.41 m out with the arm in, and comes from 0.1 m back. One that points down goes 0.63 m.
  arm_reach: [0.52, 0.87]
  arm_heights: [0.03, 1.1]
  hand_turn: 0.8
  gripper_width: 0.09
  finger_length: 0.17
  finger_size: [0.02, 0.04]
  palm_size: [0.08, 0.08]
  payload: 1.5
  push_limit: 0.0
  touch_load: 8.0
