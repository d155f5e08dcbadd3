"""How a model is trained. Apart from the trainer, so that `--help` shows the defaults without torch."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TrainingSettings:
    model: str = "HuggingFaceTB/SmolVLM-256M-Instruct"
    steps: int = 1000
    minutes: float | None = None
    """A time budget; the learning rate's schedule shortens to fit it."""
    batch: int = 4
    learning_rate: float = 5e-4
    rank: int = 32
    add_only: bool = False
    seed: int = 0
