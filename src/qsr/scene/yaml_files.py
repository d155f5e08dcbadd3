"""Small YAML files that people write."""

from pathlib import Path
from typing import Any

import yaml

from qsr.errors import InputError

_MOST_BYTES = 100_000


def read_yaml(path: Path) -> dict[str, Any]:
    if path.stat().st_size > _MOST_BYTES:
        raise InputError(f"{path} is over {_MOST_BYTES // 1000} kB, too large for a YAML file of settings")
    try:
        tree = yaml.safe_load(path.read_bytes()) or {}
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(tree, dict):
        raise InputError(f"{path} should hold settings as 'name: value' lines")
    return tree
