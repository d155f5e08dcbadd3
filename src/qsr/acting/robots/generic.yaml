# Any round robot that runs Nav2 with its usual names. Topics and frames are found.
robot:
  width: 0.6
