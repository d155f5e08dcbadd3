"""A field on disk: one safetensors file, replaced whole."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, NamedTuple

import torch
from pydantic import BaseModel, PositiveFloat
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from qsr.errors import InputError, first_line
from qsr.field.lattice import Lattice
from qsr.field.volume import DETAIL, Volume
from qsr.geometry.arrays import Vector
from qsr.geometry.camera import Camera
from qsr.scene.swapping import sync_folder

FILE_NAME = "field.safetensors"
DRAFT_NAME = ".field.draft"
_TRAINING = "training."


class Header(BaseModel):
    format: Literal[1] = 1
    camera: Camera
    frame: str
    up: Vector
    origin: Vector
    voxel: PositiveFloat
    shape: tuple[int, int, int]
    map_path: Path | None = None
    objects: dict[int, tuple[int | str, str]] = {}
    """By instance, the map's id and label."""
    hold_out: bool = False
    steps: int = 0
    seconds: float = 0.0


class Cameras(NamedTuple):
    """Of the training frames."""

    recorded: Tensor
    """(F, 4, 4) float64, on the CPU."""
    poses: Tensor
    """The same, refined."""
    gains: Tensor
    """(F, 3) exposures."""


def write(
    folder: Path, volume: Volume, header: Header, cameras: Cameras, training: Mapping[str, Tensor]
) -> None:
    tensors = {name: getattr(volume, name).half() for name in ("distance", "color", "detail")}
    tensors |= {"blocks": volume.lattice.blocks, "detail_blocks": volume.detail_lattice.blocks}
    tensors |= {"owner": volume.owner, **cameras._asdict()}
    tensors |= {_TRAINING + name: tensor for name, tensor in training.items()}
    draft = folder / DRAFT_NAME
    try:
        on_cpu = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
        save_file(on_cpu, draft, {"qsr": header.model_dump_json()})
        draft.chmod(folder.stat().st_mode & 0o666)
        with draft.open("rb") as file:
            os.fsync(file.fileno())
        draft.replace(folder / FILE_NAME)
        sync_folder(folder)
    except (OSError, SafetensorError) as error:
        raise InputError(f"cannot write to {folder}: {first_line(error)}") from None
    finally:
        draft.unlink(missing_ok=True)


def read(folder: Path, device: torch.device) -> tuple[Volume, Header, Cameras]:
    with _opened(folder) as file:
        header = Header.model_validate_json((file.metadata() or {})["qsr"])

        def get(name: str, *shape: int, kind: torch.dtype = torch.float32) -> Tensor:
            tensor: Tensor = file.get_tensor(name)
            return tensor.view(shape).to(device, kind, copy=True)

        lattice = Lattice(get("blocks", 3, -1, kind=torch.int32), header.shape)
        finer = Lattice(
            get("detail_blocks", 3, -1, kind=torch.int32), tuple(DETAIL * n for n in header.shape)
        )
        volume = Volume(
            torch.tensor(header.origin, dtype=torch.float64),
            header.voxel,
            lattice,
            get("distance", len(lattice)),
            get("color", len(lattice), 3),
            get("owner", len(lattice), kind=torch.int32),
            finer,
            get("detail", len(finer), 3),
        )
        poses = get("poses", -1, 4, 4, kind=torch.float64).cpu()
        has_both = "recorded" in set(file.keys())
        recorded = get("recorded", *poses.shape, kind=torch.float64).cpu() if has_both else poses.clone()
        return volume, header, Cameras(recorded, poses, get("gains", len(poses), 3))


def read_training(folder: Path) -> dict[str, Tensor]:
    """What only resuming needs."""
    with _opened(folder) as file:
        names = [name for name in list(file.keys()) if name.startswith(_TRAINING)]
        return {name.removeprefix(_TRAINING): file.get_tensor(name) for name in names}


@contextmanager
def _opened(folder: Path) -> Iterator[Any]:
    if not (path := folder / FILE_NAME).is_file():
        raise InputError(f"{folder} is not a field, as it has no {FILE_NAME}; make one with qsr field train")
    try:
        with safe_open(path, "pt") as file:
            yield file
    except (SafetensorError, ValueError, LookupError, RuntimeError, OSError) as error:
        raise InputError(f"{path} is damaged, or is no field: {first_line(error)}") from None
