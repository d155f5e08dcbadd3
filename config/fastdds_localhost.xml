<?xml version="1.0" encoding="UTF-8"?>
<!-- fastdds.xml without its UDP transport, for localhost-only discovery. ROS then adds a UDP transport of its
     own, which on Humble is confined to loopback; one declared here would not be. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>this_computer</transport_id>
      <type>SHM</type>
      <segment_size>33554432</segment_size>
      <port_queue_capacity>4096</port_queue_capacity>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="qsr" is_default_profile="true">
    <rtps>
      <useBuiltinTransports>false</useBuiltinTransports>
      <userTransports>
        <transport_id>this_computer</transport_id>
      </userTransports>
    </rtps>
  </participant>
</profiles>
