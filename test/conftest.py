import io
import logging
import os
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import pytest

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

# Tests run side by side, and these libraries' idle threads spin on the cores that the others need.
# Set before NumPy is imported, and handed down to the nodes.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")

LONG_ROS_FILES = ("lifelong", "mapping", "offboard", "sim", "spot", "stretch")


def _group(path):
    """Its rank and name. The two long groups start first, so that short files even out the end.

    The mapping tests share a map and the models' results. Nodes that map in real time take turns.
    """
    if path.parent.name == "mapping":
        return 0, "mapping"
    if path.parent.name == "ros":
        return (1, "live") if path.stem.removeprefix("test_ros_") in LONG_ROS_FILES else (2, path.stem)
    return 3, path.stem


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """A group goes to one worker of `make test`."""
    if config.getoption("loadgroup", False):
        items.sort(key=lambda item: _group(item.path)[0])
        for item in items:
            item.add_marker(pytest.mark.xdist_group(_group(item.path)[1]))


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("needs the recordings in ../shared/data, whose licences keep them out of the repository")
    return SHARED_DATA


@pytest.fixture(scope="session")
def qsr_command():
    """Runs the installed `qsr` command and returns the finished process."""

    def run(*arguments, **options):
        command = [str(Path(sys.executable).with_name("qsr")), *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, check=False, **options)

    return run


@pytest.fixture(scope="session")
def qsr_main():
    """As `qsr_command`, but in this process, which spares seconds of imports."""
    from qsr.cli import main

    def run(*arguments, cwd="."):
        command, out, err = ["qsr", *map(str, arguments)], io.StringIO(), io.StringIO()
        with pytest.MonkeyPatch.context() as patch, redirect_stdout(out), redirect_stderr(err):
            patch.chdir(cwd)
            patch.setattr(sys, "argv", command)
            patch.setattr(logging.root, "handlers", [])  # Or the command would not add its own.
            with pytest.raises(SystemExit) as ended:
                main()
        return subprocess.CompletedProcess(command, ended.value.code or 0, out.getvalue(), err.getvalue())

    return run
