"""Teaches a vision-language model to write the map, with LoRA."""

import math
import os
import re
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch

from qsr.errors import InputError, MissingExtraError, ModelError
from qsr.learning.batches import IGNORED, Batches, add_only
from qsr.learning.checkpoints import Checkpoints, Progress
from qsr.learning.examples import read_examples
from qsr.learning.settings import TrainingSettings
from qsr.models.local_vlm import load
from qsr.models.settings import ModelSettings

try:
    import peft
    from accelerate import Accelerator
except ImportError:
    raise MissingExtraError("Training", "train") from None

_CHECKPOINT_SECONDS = 120
_WARM_UP = 0.03
_FROZEN = re.compile(r"(vision_model|vision_tower|visual)\.(?!.*merger)|lm_head")
"""The image encoder keeps what it knows of real pictures. Its bridge to the language model is trained."""


def train_scenelm(
    datasets: Sequence[Path],
    output: Path,
    settings: TrainingSettings | None = None,
    models: ModelSettings | None = None,
    on_step: Callable[[Progress, float], object] = lambda progress, done: None,
) -> Progress:
    """Train, or go on from the checkpoint in `output`, and write the merged model there.

    `on_step` also gets the share of the run that is done.
    """
    settings, output = settings or TrainingSettings(), output.expanduser()
    examples = [found for dataset in datasets for found in read_examples(dataset)]
    if not examples:
        raise InputError("there are no examples to train on")
    if missing := next((path for path in {path for path, _ in examples} if not path.is_file()), None):
        raise InputError(f"the dataset's picture {missing} is missing")
    if settings.add_only:
        examples = [(path, add_only(example)) for path, example in examples]
    checkpoints = Checkpoints(output)
    recipe = {name: getattr(settings, name) for name in ("model", "batch", "rank", "add_only", "seed")}
    progress = checkpoints.progress(recipe | {"examples": len(examples)})
    processor, model = load(settings.model, models or ModelSettings())
    model = _with_lora(model, settings, checkpoints.latest)
    if _share_done(progress, settings) < 1:
        batches = Batches(examples, processor, settings.batch, settings.seed)
        _run(model, batches, settings, checkpoints, progress, on_step)
    checkpoints.plot(progress)
    model.merge_and_unload().save_pretrained(output)
    processor.save_pretrained(output)
    return progress


def _with_lora(model: Any, settings: TrainingSettings, checkpoint: Path | None) -> Any:
    if checkpoint:
        return peft.PeftModel.from_pretrained(model, checkpoint, is_trainable=True)
    linear = (name for name, module in model.named_modules() if isinstance(module, torch.nn.Linear))
    targets = "|".join(re.escape(name) for name in linear if not _FROZEN.search(name))
    torch.manual_seed(settings.seed)
    config = peft.LoraConfig(r=settings.rank, lora_alpha=2 * settings.rank, target_modules=targets)
    return peft.get_peft_model(model, config)


def _run(
    model: Any,
    batches: Batches,
    settings: TrainingSettings,
    checkpoints: Checkpoints,
    progress: Progress,
    on_step: Callable[[Progress, float], object],
) -> None:
    on_gpu = model.device.type == "cuda"
    precision = {torch.bfloat16: "bf16", torch.float16: "fp16"}.get(model.dtype, "no")
    accelerator = Accelerator(cpu=not on_gpu, mixed_precision=precision)
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(weights, betas=(0.9, 0.98), weight_decay=0, fused=on_gpu)
    checkpoints.restore(optimizer)
    prepared, optimizer = accelerator.prepare(model.train(), optimizer)
    steps = range(len(progress.losses), settings.steps)
    workers = min(8, (os.cpu_count() or 1) // 2) * on_gpu
    loader = torch.utils.data.DataLoader(batches, None, sampler=steps, num_workers=workers, pin_memory=on_gpu)
    began, saved_at = time.monotonic() - progress.seconds, progress.seconds
    for batch in loader:
        done = _share_done(progress, settings)
        rise = min(1, (done + 1 / settings.steps) / _WARM_UP)
        optimizer.param_groups[0]["lr"] = settings.learning_rate * rise * min(1, 0.02 + 2 * (1 - done))
        loss = _loss(prepared, {k: v.to(accelerator.device, non_blocking=True) for k, v in batch.items()})
        accelerator.backward(loss)
        if not math.isfinite(value := loss.item()):
            raise ModelError(
                f"the loss is {value} at step {len(progress.losses) + 1}: lower the learning rate"
            )
        accelerator.clip_grad_norm_(weights, 1.0)
        optimizer.step()
        optimizer.zero_grad()
        progress.losses.append(value)
        progress.seconds = time.monotonic() - began
        done = _share_done(progress, settings)
        if done >= 1 or progress.seconds - saved_at > _CHECKPOINT_SECONDS:
            checkpoints.save(model, optimizer, progress)
            saved_at = progress.seconds
        on_step(progress, done)
        if done >= 1:
            return


def _loss(model: Any, batch: dict[str, torch.Tensor]) -> torch.Tensor:
    labels = batch.pop("labels")
    logits = model(**batch, logits_to_keep=labels.shape[1] + 1, use_cache=False).logits[:, :-1]
    return torch.nn.functional.cross_entropy(logits.flatten(0, 1), labels.flatten(), ignore_index=IGNORED)


def _share_done(progress: Progress, settings: TrainingSettings) -> float:
    by_time = progress.seconds / (60 * settings.minutes) if settings.minutes else 0
    return min(1, max(len(progress.losses) / settings.steps, by_time))
