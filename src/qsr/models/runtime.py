"""Runs a network: torch on CUDA, ONNX Runtime in int8 on a CPU, or a model server."""

import ctypes
import hashlib
import logging
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import onnxruntime
from filelock import FileLock
from numpy.typing import NDArray

from qsr.errors import ModelError
from qsr.geometry.arrays import Floats
from qsr.models.hub import model_config, model_file
from qsr.models.settings import ModelSettings

if TYPE_CHECKING:
    from qsr.models.served import Served

Role = Literal["image", "images", "text", "detector"]
Network = Callable[..., list[Floats]]

_RECIPE = 1  # Raise it when export.py or networks.py changes what a converted model computes.
_log = logging.getLogger(__name__)


def load_network(role: Role, name: str, settings: ModelSettings) -> Network:
    """One of `networks.NETWORKS` as a function from arrays to arrays."""
    if settings.url:
        return partial(_served(name, settings).run, role)
    if uses_cuda(settings):
        return torch_network(role, name, "cuda")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = settings.thread_count
    # Idle threads that spin would take the cores from geometry, and from the rest of the robot.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(
        _converted(role, name, settings), options, ["CPUExecutionProvider"]
    )
    names = [entry.name for entry in session.get_inputs()]
    return lambda *arrays: list(session.run(None, dict(zip(names, arrays, strict=True))))


def network_config(name: str, settings: ModelSettings) -> dict[str, Any]:
    """From where the network runs, as is its tokenizer: a server's client needs none of a model's files."""
    return _served(name, settings).model.config if settings.url else model_config(name)


def network_tokenizer(name: str, settings: ModelSettings) -> str:
    if settings.url:
        return _served(name, settings).tokenizer()
    return model_file(name, "tokenizer.json").read_text(encoding="utf-8")


def _served(name: str, settings: ModelSettings) -> "Served":
    from qsr.models.served import Served  # Its HTTP library is slow to import.

    return Served(name, settings)


def torch_network(role: Role, name: str, device: str) -> Network:
    import torch

    from qsr.models.networks import NETWORKS

    model_file(name, "model.safetensors")  # A missing model is reported in our words, as on a CPU.
    module = NETWORKS[role](name).eval().to(device)

    def run(*arrays: NDArray[Any]) -> list[Floats]:
        with torch.inference_mode(), torch.autocast("cuda", torch.float16, enabled=device == "cuda"):
            outputs = module(*(torch.tensor(array, device=device) for array in arrays))
        return [output.float().cpu().numpy() for output in outputs]

    return run


def cache_path(
    name: str, settings: ModelSettings, suffix: str, weights_file: str = "model.safetensors"
) -> Path:
    """Where to keep something derived from a model; other weights get another path."""
    if settings.url and name == settings.embedder:
        identity = _served(name, settings).model.identity
    else:
        weights = model_file(name, weights_file).resolve()
        stat = weights.stat()
        identity = f"{weights} {stat.st_size} {stat.st_mtime_ns * Path(name).is_dir()} {_RECIPE}"
    folder = settings.cache.expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    return folder / f"{Path(name).name}-{hashlib.sha256(identity.encode()).hexdigest()[:12]}-{suffix}"


def uses_cuda(settings: ModelSettings) -> bool:
    # Importing torch takes seconds, so ask it only where there is a driver.
    if settings.device == "cpu" or (settings.device == "auto" and not _has_driver()):
        return False
    import torch

    if settings.device == "cuda" and not torch.cuda.is_available():
        raise ModelError("the device is set to cuda, but torch finds no GPU; set it to auto or cpu")
    return torch.cuda.is_available()


def _has_driver() -> bool:
    """Asks the loader, as torch does: a container's driver may be on LD_LIBRARY_PATH alone."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True


def _converted(role: Role, name: str, settings: ModelSettings) -> Path:
    path = cache_path(name, settings, f"{role}.onnx")
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            _log.warning("Converting %s (%s) for this CPU. This happens once.", name, role)
            command = [sys.executable, "-m", "qsr.models.export", role, name, str(path)]
            result = subprocess.run(command, capture_output=True, text=True, check=False)
            if result.returncode:
                cause = result.stderr.strip().rpartition("\n")[2] or f"exit status {result.returncode}"
                raise ModelError(f"cannot convert {name}: {cause}")
    return path
