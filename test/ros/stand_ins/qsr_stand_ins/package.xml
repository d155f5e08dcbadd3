<?xml version="1.0"?>
<package format="3">
  <name>qsr_stand_ins</name>
  <version>0.1.0</version>
  <description>The parts of tf2_ros, message_filters, sensor_msgs_py and cv_bridge that QSR calls; they have no wheels.</description>
  <maintainer email="maintainers@example.org">The QSR maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>tf2_msgs</exec_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
