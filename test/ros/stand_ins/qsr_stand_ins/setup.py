from setuptools import setup

setup(
    name="qsr_stand_ins",
    version="0.1.0",
    py_modules=["cv_bridge", "message_filters", "tf2_ros"],
    packages=["sensor_msgs_py"],
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/qsr_stand_ins"]),
        ("share/qsr_stand_ins", ["package.xml"]),
    ],
)
