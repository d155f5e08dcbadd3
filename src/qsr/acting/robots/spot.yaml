robot:
  shape: box
  length: 1.1
  width: 0.5
  height: 0.75
  base_height: 0.52
  camera_height: 0.5
  stand_off: 1.6
