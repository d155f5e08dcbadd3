cmake_minimum_required(VERSION 3.21)
project(bosdyn_api_msgs)

find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)

rosidl_generate_interfaces(${PROJECT_NAME}
  msg/ApiGraspOverrideOverride.msg msg/ManipulatorState.msg
  msg/ManipulatorStateCarryState.msg msg/ManipulatorStateStowState.msg)
ament_package()
