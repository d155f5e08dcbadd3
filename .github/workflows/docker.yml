# Builds both images for both processors, and maps nothing: the runners have no GPU and no robot.
name: Docker

on:
  push:
    branches: [main]
    paths: [docker/**, .dockerignore, Makefile, pyproject.toml, src/*/package.xml]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
        service: [robot, models]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: docker compose -f docker/compose.yaml build ${{ matrix.service }}
      - run: docker run --rm --network none qsr-${{ matrix.service }} qsr models serve --help
      - if: matrix.service == 'robot'
        run: docker run --rm --network none qsr-robot ros2 launch qsr_bringup spot.launch.py --show-args
