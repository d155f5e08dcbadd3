cmake_minimum_required(VERSION 3.21)
project(control_msgs)

find_package(ament_cmake REQUIRED)
find_package(trajectory_msgs REQUIRED)
find_package(rosidl_default_generators REQUIRED)

rosidl_generate_interfaces(${PROJECT_NAME} action/FollowJointTrajectory.action DEPENDENCIES trajectory_msgs)
ament_package()
