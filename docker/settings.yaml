# Both containers read this file: see docs/settings.md.
mapping:
  models:
    # Without a GPU, delete this line, and the robot container runs the models itself.
    url: http://127.0.0.1:8770
