# Boston Dynamics Spot with spot_ros2. Every camera that the driver publishes is found and used.
robot:
  driver: spot
  frame: body
  shape: box
  length: 1.1
  width: 0.5
  height: 0.75
  base_height: 0.52
  camera_height: 0.5
  stand_off: 1.6
  # These and the footprint are also in config/nav2_spot.yaml.
  goal_tolerance: 0.25
  yaw_tolerance: 0.25
  # It leans by 0.3 rad at most. It has cameras on all sides, so a look around needs no turn.
  head: body
  pan_range: [-0.3, 0.3]
  tilt_range: [-0.65, -0.05]
  resting_tilt: -0.35
  sweep_tilts: [-0.35, -0.05]
  # From the SDK's arm specifications: 984 mm long, 1.8 m high, a gripper 90 mm deep and 5 kg held at
  # half a metre. The reach leaves the elbow bent. The other lengths are estimates.
  arm_reach: [0.65, 1.08]
  arm_heights: [0.0, 1.6]
  shoulder_height: 0.62  # 0.71 in truth, but the hand must also reach 0.1 m above its grip
  shoulder_offset: 0.29
  hand_turn: 1.0
  gripper_width: 0.15
  finger_length: 0.09
  finger_size: [0.025, 0.06]
  palm_size: [0.12, 0.11]
  payload: 5.0
  push_limit: 0.0  # it could drag 25 kg, but QSR's adapter does not walk it with a load
