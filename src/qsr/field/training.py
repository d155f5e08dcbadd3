"""Trains a field within a time budget, with checkpoints."""

import contextlib
import logging
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import torch
from filelock import FileLock, Timeout

from qsr.errors import InputError
from qsr.field import storage
from qsr.field.alignment import align
from qsr.field.fitting import Fitter
from qsr.field.fusion import fuse
from qsr.field.lifting import lift
from qsr.field.model import Field, chosen_device
from qsr.field.shots import Shots, load_shots, spread
from qsr.field.sources import Source, open_source, split
from qsr.frames.frame import Frame
from qsr.frames.recording import Recording, RecordingSettings

_log = logging.getLogger(__name__)
_LOCK_NAME = ".lock"
_CHECKPOINT_SECONDS = 60.0
_SURVEY_STEPS = 100
_ALIGNMENTS = 5
"""How often each frame's pose and exposure are refined, if the early part of the fitting has room."""
_FRAMES_PER_STEP = 2


@dataclass(frozen=True)
class Options:
    hold_out: bool = False
    """Whether every eighth frame is left out."""
    voxel: float | None = None
    """Metres; colour has half of it."""
    refine_poses: bool = True
    device: str = "auto"
    recording: RecordingSettings | None = None

    def __post_init__(self) -> None:
        if self.voxel is not None and not 0.002 <= self.voxel <= 0.5:
            raise InputError(f"the voxel must be from 0.002 to 0.5 metres, not {self.voxel}")


@dataclass(frozen=True)
class Progress:
    stage: str
    share: float
    """Of the budget."""
    psnr: float | None = None
    """On the rays being trained."""


@dataclass(frozen=True)
class Trained:
    field: Field
    held_out: list[Frame]


class _Budget:
    def __init__(
        self, seconds: float, clock: Callable[[], float], tell: Callable[[Progress], object]
    ) -> None:
        self.seconds, self._clock, self._start, self.tell = seconds, clock, clock(), tell

    @property
    def spent(self) -> float:
        return self._clock() - self._start

    def until(self, share: float, stage: str) -> Callable[[], bool]:
        """A check of whether a stage may go on, which also reports it."""

        def in_time() -> bool:
            self.tell(Progress(stage, min(self.spent / self.seconds, 1)))
            return self.spent < share * self.seconds

        return in_time


def train_field(
    recording: str | Path | Recording,
    folder: str | Path,
    *,
    map_path: str | Path | None = None,
    minutes: float = 5.0,
    steps: int | None = None,
    resume: bool = False,
    options: Options | None = None,
    clock: Callable[[], float] = time.monotonic,
    on_progress: Callable[[Progress], object] = lambda progress: None,
) -> Trained:
    """Train into the new `folder`, or with `resume` go on there, until `minutes` or `steps` are used up.

    `recording` may be a map that kept its keyframes.
    """
    if not 0 < minutes < math.inf:
        raise InputError(f"the minutes must be more than 0, not {minutes}")
    budget, options = _Budget(60 * minutes, clock, on_progress), options or Options()
    with _claimed(folder := Path(folder).expanduser(), resume) as exists:
        field = Field.load(folder, device=options.device) if exists else None
        if field and (
            options.hold_out > field.header.hold_out or options.voxel not in (None, field.header.voxel)
        ):
            raise InputError(f"the voxel and the held-out frames of {folder} were fixed when it was begun")
        map_path = Path(map_path).expanduser().resolve() if map_path else field.map_path if field else None
        source = open_source(recording, map_path, options.recording)
        hold_out = field.header.hold_out if field else options.hold_out
        frames, held_out = split(source.frames) if hold_out else (source.frames, [])
        if field is None:
            shots = load_shots(frames, spread(len(frames)), budget.until(0.2, "Reading"))
            field = _begun(shots, source, options, budget)
            fitter = Fitter(field.volume, shots, field.poses, field.cameras.gains)
        else:
            shots, fitter = _resumed(folder, field, frames, budget)
        if len(shots) < len(frames):
            _log.warning("Training on %d of %d frames, spread evenly", len(shots), len(frames))
        if (mapped := source.mapped) is not None:
            lift(field.volume, shots, field.poses.numpy(), mapped, budget.until(0.7, "Labelling"))
            field.header.objects = {number: (item.id, item.label) for number, item in mapped.objects.items()}
            field.header.map_path, field.header.frame = source.map_path, source.frame
        _Run(folder, field, shots, fitter, budget).fit(steps, options.refine_poses)
    return Trained(Field(field.volume, field.header, field.cameras), held_out)


def _begun(shots: Shots, source: Source, options: Options, budget: _Budget) -> Field:
    volume = fuse(shots, options.voxel, chosen_device(options.device), budget.until(0.55, "Fusing"))
    header = storage.Header(
        camera=shots.cameras[0],
        frame=source.frame,
        up=source.up,
        origin=volume.origin.tolist(),
        voxel=volume.voxel,
        shape=volume.lattice.shape,
        hold_out=options.hold_out,
    )
    poses, gains = torch.tensor(shots.poses), volume.color.new_ones(len(shots), 3)
    return Field(volume, header, storage.Cameras(poses, poses.clone(), gains))


def _resumed(folder: Path, field: Field, frames: list[Frame], budget: _Budget) -> tuple[Shots, Fitter]:
    saved = storage.read_training(folder)
    order, recorded = saved["frames"].tolist(), field.cameras.recorded.numpy()
    if any(
        index >= len(frames) or abs(pose - frames[index].camera_to_world).max() > 1e-4
        for index, pose in zip(order, recorded, strict=True)
    ):
        raise InputError(f"{folder} was trained on other frames or poses than these; train a new field")
    shots = load_shots(frames, order, budget.until(math.inf, "Reading"), field.camera)
    if len(shots) != len(order):
        raise InputError(f"some frames that {folder} was trained on can no longer be read")
    fitter = Fitter(field.volume, shots, field.poses, field.cameras.gains, seed=field.header.steps)
    for name, tensor in fitter.state.items():
        tensor.copy_(saved[name])
    return shots, fitter


class _Run:
    def __init__(self, folder: Path, field: Field, shots: Shots, fitter: Fitter, budget: _Budget) -> None:
        self._folder, self._field, self._shots, self._fitter, self._budget = (
            folder,
            field,
            shots,
            fitter,
            budget,
        )
        self._seconds_before, self._saved_at, self._saving_takes = field.header.seconds, 0.0, 0.0

    def fit(self, steps: int | None, refine_poses: bool) -> None:
        budget, header = self._budget, self._field.header
        self._save()
        start, error, done = budget.spent, 0.0, 0
        try:
            while done != steps and (now := budget.spent) < (end := budget.seconds - 2 * self._saving_takes):
                if max((now - start) / (end - start), done / (steps or math.inf)) < 0.6:
                    for turn in range(_FRAMES_PER_STEP * done, _FRAMES_PER_STEP * (done + 1)):
                        self._align(turn, refine_poses)
                latest, done = self._fitter.step(), done + 1
                error += (latest - error) / min(done, 20)
                header.steps += 1
                if done % _SURVEY_STEPS == 0:
                    self._field.volume.survey()
                if now - self._saved_at > _CHECKPOINT_SECONDS < end - now:
                    self._save()
                budget.tell(Progress("Fitting", now / budget.seconds, -10 * math.log10(error + 1e-10)))
        except KeyboardInterrupt:
            self._field.volume.clear_empty_block()
            self._save()
            raise
        self._field.volume.survey()
        self._save()

    def _align(self, turn: int, refine_poses: bool) -> None:
        field, shots = self._field, self._shots
        rounds, index = divmod(turn, len(shots))
        if rounds >= _ALIGNMENTS:
            return
        frame = shots.cameras[index], shots.colors[index], field.poses[index].numpy(), shots.poses[index]
        pose, gains = align(field.volume, *frame)
        field.cameras.gains[index] = torch.from_numpy(gains)
        if refine_poses:
            field.poses[index] = torch.from_numpy(pose)
        if index == len(shots) - 1:
            self._fitter.forget()

    def _save(self) -> None:
        field, start = self._field, self._budget.spent
        field.header.seconds = self._seconds_before + start
        training = {name: tensor.bfloat16() for name, tensor in self._fitter.state.items()}
        training |= {"frames": torch.tensor(self._shots.indices)}
        storage.write(self._folder, field.volume, field.header, field.cameras, training)
        self._saved_at = self._budget.spent
        self._saving_takes = self._saved_at - start


@contextlib.contextmanager
def _claimed(folder: Path, resume: bool) -> Iterator[bool]:
    """Locks the folder, and yields whether it holds a field. One that never gets a field is taken away."""
    exists, is_new = (folder / storage.FILE_NAME).is_file(), not folder.exists()
    if exists and not resume:
        raise InputError(f"{folder} already exists: choose another folder, or train on with --resume")
    if not (exists or is_new) and (
        not folder.is_dir()
        or any(not path.name.startswith((_LOCK_NAME, ".field", ".tmp")) for path in folder.iterdir())
    ):
        raise InputError(f"{folder} already exists and is no field: choose a new or empty folder")
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / _LOCK_NAME)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise InputError(f"another process is training {folder}; stop it, or choose another folder") from None
    try:
        yield exists
    finally:
        (folder / _LOCK_NAME).unlink(missing_ok=True)
        lock.release()
        if is_new and not any(folder.iterdir()):
            folder.rmdir()
