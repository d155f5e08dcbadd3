"""What `qsr check --live` says before it reaches ROS. The rest is in ros/test_ros_stretch.py."""

import os

import pytest


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "either a RECORDING or --live"),
        (["bag", "--live"], "either a RECORDING or --live"),
        (["bag", "--robot", "stretch"], "need --live"),
        (["--live", "--seconds", "nan"], "positive number"),
        (["--live", "--robot", "strech"], "stretch"),
        (["--live"], "source the workspace"),
    ],
)
def test_it_gives_one_message(qsr_command, tmp_path, arguments, words):
    (tmp_path / "rclpy.py").write_text("raise ImportError('no ROS here')")
    paths = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    done = qsr_command("check", *arguments, env=os.environ | {"PYTHONPATH": paths})
    assert (done.returncode, done.stdout) == (1, "")
    assert words in done.stderr and len(done.stderr.splitlines()) == 1
