import subprocess
import sys
from pathlib import Path

import pytest

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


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
