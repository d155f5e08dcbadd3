# See docs/thor.md. The variables come from the shell, or from a file .env in this folder.
name: qsr

x-shared:
  args: &args
    USER_ID: ${QSR_USER_ID:-1000}
  models: &models models:/home/qsr/.cache
  settings: &settings ./settings.yaml:/etc/qsr.yaml:ro

services:
  models:
    build: {context: .., dockerfile: docker/models.Dockerfile, args: *args}
    # With `auto`, a GPU out of reach would only show as slow mapping.
    command: qsr models serve --settings /etc/qsr.yaml --set mapping.models.device=cuda
    # A Jetson takes the runtime and not `--gpus`, and opens its GPU to these two groups.
    runtime: nvidia
    group_add: [video, "${QSR_RENDER_GID:-44}"]
    # It listens on the host's loopback, where the robot container finds it and no other computer does.
    network_mode: host
    init: true
    restart: unless-stopped
    volumes: [*models, *settings]
    healthcheck:
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:8770/v1/models', trust_env=False).raise_for_status()"]
      interval: 10s
      start_period: 10m

  robot:
    build:
      context: ..
      dockerfile: docker/ros.Dockerfile
      args:
        <<: *args
        BASE: ${QSR_BASE:-ros:humble-ros-base}
        DISTRO: ${QSR_DISTRO:-humble}
    command: ros2 launch qsr_bringup ${QSR_LAUNCH:-robot.launch.py} settings:=/etc/qsr.yaml
    depends_on:
      models: {condition: service_healthy}
    # On the host's network Fast DDS sends through /dev/shm, so without the host's too, topics list but are silent.
    network_mode: host
    ipc: host
    environment:
      QSR_UNDERLAY: ${QSR_UNDERLAY:-}
      ROS_DOMAIN_ID: ${ROS_DOMAIN_ID:-0}
      ROS_LOCALHOST_ONLY: ${ROS_LOCALHOST_ONLY:-0}
    init: true
    # As Ctrl-C: the mapper maps its backlog first, for up to 120 s.
    stop_signal: SIGINT
    stop_grace_period: 130s
    volumes: [*models, *settings, "maps:/home/qsr/.local/share/qsr"]

volumes:
  maps:
  models:
