cmake_minimum_required(VERSION 3.21)
project(spot_msgs)

find_package(ament_cmake REQUIRED)
find_package(bosdyn_api_msgs REQUIRED)
find_package(builtin_interfaces REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(std_msgs REQUIRED)

rosidl_generate_interfaces(${PROJECT_NAME}
  msg/EStopState.msg msg/EStopStateArray.msg msg/Feedback.msg msg/PowerState.msg
  msg/Lease.msg msg/LeaseArray.msg msg/LeaseOwner.msg msg/LeaseResource.msg
  srv/OverrideGraspOrCarry.srv srv/SetGripperAngle.srv
  DEPENDENCIES bosdyn_api_msgs builtin_interfaces std_msgs)
ament_package()
