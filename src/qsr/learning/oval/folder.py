"""A dataset's folder, with the annotations from which its rows are made. Every file appears whole."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from PIL import Image as Pillow
from pydantic import TypeAdapter, ValidationError

from qsr.errors import InputError
from qsr.learning.examples import SPLIT
from qsr.learning.oval.annotations import Annotation, Labelled
from qsr.learning.oval.settings import OvalSettings

_ANNOTATION = TypeAdapter(Annotation)


class DatasetFolder:
    """A picture's `key` is its path in the split's folder, without the suffix."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser().resolve()
        self.work = self.path / ".oval"
        """Hidden, so that `datasets` does not take it for data."""
        self._settings = self.work / "settings.json"

    @contextmanager
    def claimed(self, settings: OvalSettings) -> Iterator[None]:
        """Make the folder, or check that what it holds was annotated in the same way; and keep others out."""
        if (
            self.path.exists()
            and not self.work.is_dir()
            and (self.path.is_file() or any(self.path.iterdir()))
        ):
            raise InputError(
                f"{self.path} exists and is not a dataset from 'qsr oval': choose another folder"
            )
        self.work.mkdir(parents=True, exist_ok=True)
        with self.locked():
            wanted = settings.decisive()
            maps = [path for path in self.work.glob("maps/*") if path.suffix != ".part"]
            if not maps and not any(self.work.glob("annotations/*/*.json")):  # Nothing is bound yet.
                _write(self._settings, json.dumps(wanted, indent=1).encode())
            for name, value in self.settings().items():
                if wanted.get(name, value) != value:
                    raise InputError(
                        f"{self.path} was annotated with {name} = {json.dumps(value)}, not "
                        f"{json.dumps(wanted[name])}: use the same settings, or another folder"
                    )
            yield

    def locked(self) -> AbstractContextManager[object]:
        try:
            return FileLock(self.work / "lock").acquire(timeout=0)
        except Timeout:
            raise InputError(f"another run is writing {self.path}") from None

    def settings(self) -> dict[str, object]:
        try:
            return dict(json.loads(self._settings.read_bytes()))
        except (OSError, ValueError, TypeError):
            raise InputError(f"{self.path} is not a dataset from 'qsr oval'") from None

    def has(self, key: str) -> bool:
        return self._annotation(key).is_file() and (self.path / SPLIT / f"{key}.jpg").is_file()

    def store(self, key: str, source: str, labelled: Labelled, side: int) -> None:
        path = self.path / SPLIT / f"{key}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        (picture := Pillow.fromarray(labelled.picture)).thumbnail((side, side))
        picture.save(draft := _draft(path), "JPEG", quality=82, optimize=True)
        draft.replace(path)
        _write(self._annotation(key), _ANNOTATION.dump_json(labelled.annotation(f"{key}.jpg", source)))

    def annotations(self) -> list[Annotation]:
        """In the order of their keys, which for a recording is that of time. A deleted picture has none."""
        found = []
        for path in sorted(self.work.glob("annotations/*/*.json")):
            try:
                found.append(_ANNOTATION.validate_json(path.read_bytes()))
            except ValidationError:
                raise InputError(f"{path} is damaged: delete it, and annotate its source again") from None
        return [one for one in found if (self.path / SPLIT / one.file_name).is_file()]

    def _annotation(self, key: str) -> Path:
        return self.work / "annotations" / f"{key}.json"


def short_name(name: str, identity: str) -> str:
    """A file name that is safe anywhere, and differs for two things with one name."""
    digest = hashlib.sha256(identity.encode(errors="surrogateescape")).hexdigest()[:10]
    return f"{re.sub('[^A-Za-z0-9]+', '-', name).strip('-')[:40]}-{digest}".lstrip("-")


def _draft(path: Path) -> Path:
    return path.with_name(f".{path.name}.part")


def _write(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    _draft(path).write_bytes(data)
    _draft(path).replace(path)
