# `make test` against the standard ROS packages, where .ci/run has only the wheels and stand-ins.
name: ROS

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        distro: [humble, jazzy]
    runs-on: ubuntu-latest
    timeout-minutes: 90
    container:
      image: ros:${{ matrix.distro }}
      # Fast DDS keeps a segment for each process in /dev/shm, which Docker limits to 64 MB.
      options: --shm-size=1g
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/huggingface
            ~/.cache/qsr
          key: models-${{ matrix.distro }}-${{ hashFiles('src/qsr/models/**') }}
      - name: Install the ROS dependencies
        run: |
          apt-get update
          rosdep update --rosdistro "$ROS_DISTRO"
          rosdep install --from-paths src --ignore-src -y
      - name: Test
        env:
          PIP_NO_CACHE_DIR: "1"
        run: |
          source "/opt/ros/$ROS_DISTRO/setup.bash"
          make test
