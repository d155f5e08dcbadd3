from setuptools import setup

setup(
    name="qsr_ros",
    version="0.1.0",
    packages=["qsr_ros"],
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/qsr_ros"]),
        ("share/qsr_ros", ["package.xml"]),
    ],
    entry_points={
        "console_scripts": [
            "arm = qsr_ros.arm_node:main",
            "grounding = qsr_ros.grounding_node:main",
            "mapper = qsr_ros.mapper_node:main",
            "navigator = qsr_ros.navigator_node:main",
            "preview = qsr_ros.preview_node:main",
            "sim = qsr_ros.sim_node:main",
            "uplink = qsr_ros.uplink_node:main",
            "viewer = qsr_ros.viewer_node:main",
            "spot_obstacles = qsr_ros.spot_obstacles:main",
        ],
        "qsr.commands": [f"{name} = qsr_ros.commands:{name}" for name in ("go", "do", "explore", "stop")],
    },
)
