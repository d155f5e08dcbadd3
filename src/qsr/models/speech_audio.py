"""An audio file as the samples that a speech model takes."""

import io
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qsr.errors import InputError, MissingExtraError

Audio = bytes | str | Path
"""A file's bytes, or its path."""
Samples = NDArray[np.float32]

RATE = 16_000
MOST_BYTES = 10_000_000
MOST_SECONDS = 30
"""Whisper's window."""
_HIGHEST_RATE = 768_000  # The resampler's filter grows with the rate that a header claims.
# FFmpeg also reads playlists, which name other files and URLs. These formats do not, and it may open nothing.
_CONFINED = {"format_whitelist": "wav,flac,mp3,mov,aac,matroska,ogg", "protocol_whitelist": "none"}
_NOT_AUDIO = "that is not audio that I can read; use WAV, FLAC, MP3, M4A, Ogg or WebM"


class TooMuchAudioError(InputError):
    """It is past `MOST_BYTES` or `MOST_SECONDS`."""


def read_audio(audio: Audio) -> Samples:
    """Mono, at `RATE`, from -1 to 1."""
    try:
        import av
    except ImportError:
        raise MissingExtraError("A spoken question", "speech") from None
    content = audio if isinstance(audio, bytes) else _file_start(Path(audio))
    if len(content) > MOST_BYTES:
        raise TooMuchAudioError(f"the audio is over {MOST_BYTES:,} bytes")
    try:
        with av.open(io.BytesIO(content), "r", options=_CONFINED) as file:
            if not file.streams.audio:
                raise InputError("that file has no sound track")
            samples = _decoded(file, av.AudioResampler("flt", "mono", RATE))
    except (av.FFmpegError, ValueError, OSError):
        raise InputError(_NOT_AUDIO) from None
    return np.clip(np.nan_to_num(samples), -1, 1)


def _file_start(path: Path) -> bytes:
    try:
        with path.expanduser().open("rb") as file:
            return file.read(MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def _decoded(file: Any, resampler: Any) -> Samples:
    frames, seconds = [], 0.0
    for frame in file.decode(audio=0):
        if not 0 < frame.sample_rate <= _HIGHEST_RATE:
            raise InputError(_NOT_AUDIO)
        # Counted as it comes: a browser's recording states no length, and a small file can hold hours.
        if (seconds := seconds + frame.samples / frame.sample_rate) > MOST_SECONDS + 0.1:
            raise TooMuchAudioError(f"the audio is over {MOST_SECONDS} s long; send just the question")
        frames += resampler.resample(frame)
    frames += resampler.resample(None)
    return np.concatenate([np.empty(0, np.float32), *(frame.to_ndarray()[0] for frame in frames)])
