# Nav2 for Spot, on Humble and Jazzy, with no laser and no map. spot.launch.py makes a parameter file of this: it puts
# each node in the robot's namespace, and fills in ${root} (/NAME/), ${prefix} (NAME/) and ${config} (this folder).
#
# The base frame is the level `flat_body`. Paths lie at z = 0, which may be metres from the floor in `vision`, so in the
# tilting `body` they would slide to and fro. Plugins whose names differ between the releases are left at their defaults.
bt_navigator:
  global_frame: ${prefix}vision
  robot_base_frame: ${prefix}flat_body
  odom_topic: ${root}odometry
  transform_tolerance: 0.5
  default_server_timeout: 500
  wait_for_service_timeout: 5000
  default_nav_to_pose_bt_xml: ${config}/nav2_spot.xml

planner_server:
  # NavFn. A path must not end short of the goal, and may cross the blind spots beside the legs.
  GridBased:
    tolerance: 0.05
    allow_unknown: true

controller_server:
  # The driver lets a velocity lapse after `cmd_duration`, which is 0.125 s unless it is set.
  controller_frequency: 20.0
  odom_topic: ${root}odometry
  enable_stamped_cmd_vel: false
  failure_tolerance: 1.0
  progress_checker:
    required_movement_radius: 0.2
    movement_time_allowance: 15.0
  # Keep these equal to robot.goal_tolerance and robot.yaw_tolerance.
  goal_checker:
    xy_goal_tolerance: 0.25
    yaw_goal_tolerance: 0.25
  FollowPath:
    plugin: nav2_regulated_pure_pursuit_controller::RegulatedPurePursuitController
    desired_linear_vel: 0.5
    min_approach_linear_velocity: 0.15
    lookahead_dist: 0.8
    # The driver gives its velocity in the world's axes, where Nav2 expects the body's, so nothing may depend on it.
    use_velocity_scaled_lookahead_dist: false
    rotate_to_heading_angular_vel: 0.6
    max_angular_accel: 12.0
    inflation_cost_scaling_factor: 3.0
    transform_tolerance: 0.5

behavior_server:
  global_frame: ${prefix}vision
  local_frame: ${prefix}vision
  robot_base_frame: ${prefix}flat_body
  transform_tolerance: 0.5
  cycle_frequency: 20.0
  enable_stamped_cmd_vel: false

local_costmap/local_costmap: &costmap
  global_frame: ${prefix}vision
  robot_base_frame: ${prefix}flat_body
  transform_tolerance: 0.5
  # Keep this equal to robot.length and robot.width.
  footprint: "[[0.55, 0.25], [-0.55, 0.25], [-0.55, -0.25], [0.55, -0.25]]"
  footprint_padding: 0.03
  rolling_window: true
  width: 6
  height: 6
  resolution: 0.05
  update_frequency: 5.0
  publish_frequency: 2.0
  always_send_full_costmap: true
  plugins: [depth_layer, qsr_solids, inflation_layer]
  depth_layer:
    plugin: nav2_costmap_2d::ObstacleLayer
    # The spot_obstacles node has judged the heights already, above the ground.
    min_obstacle_height: -10000.0
    max_obstacle_height: 10000.0
    # Each camera becomes two sources with these values: one marks, and one clears.
    each_source:
      data_type: PointCloud2
      min_obstacle_height: -10000.0
      max_obstacle_height: 10000.0
      obstacle_max_range: 2.5
      raytrace_min_range: 0.15
      raytrace_max_range: 3.0
      # Seconds. Nav2 sends no velocity while a camera is silent for longer.
      expected_update_rate: 1.0
  qsr_solids:
    plugin: nav2_costmap_2d::KeepoutFilter
    filter_info_topic: ${root}qsr/solids_info
  inflation_layer:
    plugin: nav2_costmap_2d::InflationLayer
    # Wider than the footprint's corners reach, so that paths leave room to turn.
    inflation_radius: 0.9
    cost_scaling_factor: 3.0

global_costmap/global_costmap:
  <<: *costmap
  # It follows the robot, since `vision` begins wherever that booted.
  width: 40
  height: 40
  # Exploring goes to the edge of what is known.
  track_unknown_space: true
  update_frequency: 2.0
  publish_frequency: 1.0
