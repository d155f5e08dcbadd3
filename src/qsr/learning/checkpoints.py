"""A training run's folder: the latest checkpoint, the loss plot, and at the end the model."""

import json
import shutil
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure

from qsr.errors import InputError

_PROGRESS, _OPTIMIZER = "progress.json", "optimizer.pt"


@dataclass
class Progress:
    recipe: dict[str, Any]
    """What must be the same for a run to go on."""
    losses: list[float] = field(default_factory=list)
    seconds: float = 0.0


class Checkpoints:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @property
    def latest(self) -> Path | None:
        return max(self._folder.glob("checkpoint-*"), default=None)

    def progress(self, recipe: dict[str, Any]) -> Progress:
        """Of the run to go on with, or of a new one."""
        if self.latest is None:
            if self._folder.exists() and any(not p.name.startswith(".") for p in self._folder.iterdir()):
                raise InputError(f"{self._folder} already holds other files: choose another folder")
            return Progress(recipe)
        progress = Progress(**json.loads((self.latest / _PROGRESS).read_bytes()))
        for name, value in recipe.items():
            if progress.recipe[name] != value:
                raise InputError(
                    f"the run in {self._folder} has {name} {progress.recipe[name]}, not {value}: "
                    "give the same, or choose another folder"
                )
        return progress

    def restore(self, optimizer: torch.optim.Optimizer) -> None:
        if self.latest is not None:
            optimizer.load_state_dict(torch.load(self.latest / _OPTIMIZER, "cpu", weights_only=True))

    def save(self, model: Any, optimizer: torch.optim.Optimizer, progress: Progress) -> None:
        """The one before is deleted only when this one is whole."""
        draft, earlier = self._folder / ".checkpoint", list(self._folder.glob("checkpoint-*"))
        model.save_pretrained(draft, save_embedding_layers=False)
        torch.save(optimizer.state_dict(), draft / _OPTIMIZER)
        (draft / _PROGRESS).write_text(json.dumps(asdict(progress)))
        draft.rename(self._folder / f"checkpoint-{len(progress.losses):08d}")
        for path in earlier:
            shutil.rmtree(path)
        self.plot(progress)

    def plot(self, progress: Progress) -> None:
        losses, figure = np.array(progress.losses), Figure(figsize=(7, 4), layout="constrained")
        axes = figure.add_subplot(xlabel="step", ylabel="loss per token of the reply", yscale="log")
        steps, width = np.arange(1, len(losses) + 1), len(losses) // 30 + 1
        axes.plot(steps, losses, color="tab:blue", alpha=0.25, marker="." * (len(losses) < 30))
        axes.plot(steps[width - 1 :], np.convolve(losses, np.ones(width) / width, "valid"), color="tab:blue")
        axes.grid(which="both", alpha=0.2)
        figure.savefig(self._folder / "loss.png", dpi=110)
