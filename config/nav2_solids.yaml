# Merge this into your Nav2 parameters, keeping your own layers, so that paths keep clear of all that QSR has mapped.
#
# The filter goes under `plugins`, before the inflation layer. Under `filters` it would run after inflation, and keep
# only the robot's centre off a table. In a namespace, put that before /qsr.
global_costmap:
  global_costmap:
    ros__parameters:
      # QSR reads whole costmaps, and not costmap_updates.
      always_send_full_costmap: true
      plugins: [static_layer, obstacle_layer, qsr_solids, inflation_layer]
      qsr_solids:
        plugin: nav2_costmap_2d::KeepoutFilter
        filter_info_topic: /qsr/solids_info

# Without this, the controller may cut a corner under a table top.
local_costmap:
  local_costmap:
    ros__parameters:
      plugins: [voxel_layer, qsr_solids, inflation_layer]
      qsr_solids:
        plugin: nav2_costmap_2d::KeepoutFilter
        filter_info_topic: /qsr/solids_info
