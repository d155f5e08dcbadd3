"""Speech to text: Silero VAD says whether anybody speaks, and Whisper what they say."""

import re
import threading
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from qsr.errors import MissingExtraError, ModelError, first_line
from qsr.models.hub import load_offline_first, model_config
from qsr.models.settings import ModelSettings
from qsr.models.speech_audio import RATE, Samples

_PROMPT_TOKENS = 160
"""Whisper takes 223, and is slower for each."""
_MOST_TOKENS = 96
_LONGEST_NAME = 40
_MARGIN_MS = 400
"""Kept around the speech, whose soft ends the detector misses."""


class Transcriber:
    """Nothing is loaded until it is needed. Any thread may call it; they take turns."""

    def __init__(self, settings: ModelSettings | None = None) -> None:
        self._settings = settings or ModelSettings()
        self._lock = threading.Lock()

    def warm(self) -> None:
        """Load both models, downloading Whisper once."""
        with self._lock:
            _ = self._detector, self._whisper

    def transcribe(self, samples: Samples, names: Iterable[str] = ()) -> str:
        """The English that is spoken, or "". `names` are what it may be about, the likeliest first."""
        with self._lock:
            # Whisper always writes something, and given a prompt it writes the prompt's words.
            speech = self._speech_in(samples)
            return "" if speech is None else self._words(speech, names)

    def _speech_in(self, samples: Samples) -> Samples | None:
        if not samples.any():
            return None
        detector = self._detector
        from silero_vad import get_speech_timestamps_sequence

        samples = samples / abs(samples).max()  # Microphones differ in gain.
        spans = get_speech_timestamps_sequence(
            samples, detector, min_speech_duration_ms=150, speech_pad_ms=_MARGIN_MS
        )
        return samples[spans[0]["start"] : spans[-1]["end"]] if spans else None

    def _words(self, speech: Samples, names: Iterable[str]) -> str:
        import torch

        processor, model = self._whisper
        torch.set_num_threads(self._settings.thread_count)
        options: dict[str, Any] = {"max_new_tokens": _MOST_TOKENS, "do_sample": False, "num_beams": 1}
        if getattr(model.generation_config, "is_multilingual", False):
            options |= {"language": "en", "task": "transcribe"}
        if prompt := _prompt(names, processor.tokenizer):
            options["prompt_ids"] = processor.get_prompt_ids(prompt, return_tensors="pt").to(model.device)
        features = processor(speech, sampling_rate=RATE, return_tensors="pt").input_features
        try:
            tokens = model.generate(features.to(model.device, model.dtype), **options)
        except (RuntimeError, ValueError) as error:
            raise ModelError(f"{self._settings.speech} failed: {first_line(error)}") from error
        text = " ".join(processor.decode(tokens[0], skip_special_tokens=True).split())
        return text if any(map(str.isalnum, text)) else ""

    @cached_property
    def _detector(self) -> Any:
        try:
            from silero_vad import load_silero_vad
        except ImportError:
            raise MissingExtraError("A spoken question", "speech") from None
        return load_silero_vad(sequence=True)

    @cached_property
    def _whisper(self) -> tuple[Any, Any]:
        import torch

        from qsr.models.runtime import uses_cuda

        name, device = self._settings.speech, "cuda" if uses_cuda(self._settings) else "cpu"
        if model_config(name).get("model_type") != "whisper":
            raise ModelError(f"{name} is not a Whisper model, which mapping.models.speech must name")

        def read(library: Any, offline: bool) -> tuple[Any, Any]:
            processor = library.WhisperProcessor.from_pretrained(name, local_files_only=offline)
            return processor, library.WhisperForConditionalGeneration.from_pretrained(
                name, dtype=torch.float32, use_safetensors=True, local_files_only=offline
            )

        processor, model = load_offline_first(read, f"the speech model {name!r}")
        return processor, model.to(device)


def _prompt(names: Iterable[str], tokenizer: Any) -> str:
    """What Whisper takes to have been said just before. It goes on in the same words and style."""
    kept, tokens = list[str](), 0
    for name in names:
        # Only words, so that no name is read as one of Whisper's own tokens.
        if words := " ".join(re.findall(r"[\w'-]+", name[:_LONGEST_NAME])):
            tokens += len(tokenizer.encode(f" the {words},", add_special_tokens=False))
            if tokens > _PROMPT_TOKENS:
                break
            kept.append(f"the {words}")
    return f"Robot, find {', '.join(kept)}. Where is it?" if kept else ""
