<?xml version="1.0"?>
<package format="3">
  <name>qsr_bringup</name>
  <version>0.1.0</version>
  <description>Launch files and configuration for QSR.</description>
  <maintainer email="maintainers@example.org">The QSR maintainers</maintainer>
  <license>Apache-2.0</license>

  <buildtool_depend>ament_cmake</buildtool_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>qsr_ros</exec_depend>

  <export>
    <build_type>ament_cmake</build_type>
  </export>
</package>
