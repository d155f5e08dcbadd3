# QSR's nodes and Nav2, for x86-64 and Arm. It has no CUDA: the models run on the CPU, or in models.Dockerfile.
# For Spot, BASE is your image of its driver, which has the spot_msgs that the readiness checks read.
ARG BASE=ros:humble-ros-base
# hadolint ignore=DL3006
FROM ${BASE}
ARG DISTRO=humble
USER 0
SHELL ["/bin/bash", "-o", "pipefail", "-c"]
WORKDIR /opt/qsr

COPY src/qsr_bringup/package.xml src/qsr_bringup/
COPY src/qsr_interfaces/package.xml src/qsr_interfaces/
COPY src/qsr_ros/package.xml src/qsr_ros/
ARG DEBIAN_FRONTEND=noninteractive
# The ROS archive keeps only the latest version of a package, so a pin would soon break the build.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends build-essential python3-colcon-common-extensions \
        python3-rosdep python3-venv "ros-${DISTRO}-navigation2" \
    && { [ -f /etc/ros/rosdep/sources.list.d/20-default.list ] || rosdep init; } \
    && rosdep update --rosdistro "${DISTRO}" \
    && rosdep install --rosdistro "${DISTRO}" --from-paths src --ignore-src -y \
    && rm -rf /var/lib/apt/lists/*

# The library's dependencies come before its source, so that an edit does not download them again.
COPY Makefile pyproject.toml README.md LICENSE ./
COPY src/qsr/__init__.py src/qsr/
ARG PIP_NO_CACHE_DIR=1
# hadolint ignore=SC1090,SC1091
RUN . "/opt/ros/${DISTRO}/setup.bash" \
    && make .venv-robot/.setup TORCH_INDEX=https://download.pytorch.org/whl/cpu
COPY . .
# hadolint ignore=SC1090,SC1091
RUN . "/opt/ros/${DISTRO}/setup.bash" && make robot && ln -s /opt/qsr/docker/with-ros /usr/local/bin/

# Fast DDS's shared memory works only between processes of one user, so this must be the driver's id.
ARG USER_ID=1000
RUN useradd --create-home --no-log-init --non-unique --uid "${USER_ID}" qsr \
    && install -d -o qsr -g qsr /home/qsr/.cache /home/qsr/.local /home/qsr/.local/share \
        /home/qsr/.local/share/qsr
USER ${USER_ID}
ENV HOME=/home/qsr
WORKDIR /home/qsr
ENTRYPOINT ["with-ros"]
CMD ["ros2", "launch", "qsr_bringup", "robot.launch.py"]
