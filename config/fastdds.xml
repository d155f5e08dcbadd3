<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS's default shared-memory segment, 0.5 MB, is smaller than one colour image, so a camera loses
     frames. The segment belongs to the sender: the camera driver needs this profile most. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>this_computer</transport_id>
      <type>SHM</type>
      <segment_size>33554432</segment_size>
      <port_queue_capacity>4096</port_queue_capacity>
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>other_computers</transport_id>
      <type>UDPv4</type>
      <!-- Linux caps these at net.core.wmem_max and net.core.rmem_max. -->
      <sendBufferSize>8388608</sendBufferSize>
      <receiveBufferSize>8388608</receiveBufferSize>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="qsr" is_default_profile="true">
    <rtps>
      <useBuiltinTransports>false</useBuiltinTransports>
      <userTransports>
        <transport_id>this_computer</transport_id>
        <transport_id>other_computers</transport_id>
      </userTransports>
    </rtps>
  </participant>
</profiles>
