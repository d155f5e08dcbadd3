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
