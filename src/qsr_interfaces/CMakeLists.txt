cmake_minimum_required(VERSION 3.21)
project(qsr_interfaces)

find_package(ament_cmake REQUIRED)
find_package(diagnostic_msgs REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(sensor_msgs REQUIRED)
find_package(std_msgs REQUIRED)

# The definitions are at the top of the repository; rosidl takes them as FOLDER:RELATIVE_PATH.
get_filename_component(root "${CMAKE_CURRENT_SOURCE_DIR}/../.." ABSOLUTE)
file(GLOB definitions RELATIVE "${root}" CONFIGURE_DEPENDS
  "${root}/msg/*.msg" "${root}/srv/*.srv" "${root}/action/*.action")
list(TRANSFORM definitions PREPEND "${root}:")
rosidl_generate_interfaces(${PROJECT_NAME} ${definitions}
  DEPENDENCIES diagnostic_msgs geometry_msgs sensor_msgs std_msgs)

ament_export_dependencies(rosidl_default_runtime)
ament_package()
