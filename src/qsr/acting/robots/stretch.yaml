robot:
  width: 0.44
  height: 1.45
  camera_height: 1.3
