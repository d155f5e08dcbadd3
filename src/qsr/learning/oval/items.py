"""The pieces of work, each a photo or a recording, and the one function that does them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from qsr.errors import InputError, LlmError, LlmFault, ModelError
from qsr.frames.bagfile import bag_paths
from qsr.frames.folders import folder_format
from qsr.learning.oval.folder import DatasetFolder, short_name
from qsr.learning.oval.recordings import AnyRecording, Outcome, annotate_recording
from qsr.learning.oval.settings import OvalSettings
from qsr.models.pictures import read_photo

if TYPE_CHECKING:
    from qsr.learning.oval.photos import PhotoAnnotator

Source = str | AnyRecording
"""A recording, on disk or in memory, or a folder of photos."""


@dataclass(frozen=True)
class Photo:
    folder: Path
    path: Path

    @property
    def key(self) -> str:
        name = short_name(self.path.stem, str(self.path.relative_to(self.folder)))
        return f"{short_name(self.folder.name, str(self.folder))}/{name}"


Item = Photo | AnyRecording


def items_of(sources: Iterable[Source], dataset: Path) -> list[Item]:
    """A source that is given twice counts once."""
    items: dict[object, Item] = {}
    for source in sources:
        if not isinstance(source, str | Path):
            items[id(source)] = source
        elif not (path := Path(source).expanduser().resolve()).exists():
            raise InputError(f"{source} does not exist")
        elif _is_recording(path):
            items[path] = path
        elif not path.is_dir():
            raise InputError(f"{source} is neither a recording nor a folder of photos")
        elif found := list(_within(path, path, dataset)):
            items |= {item.path if isinstance(item, Photo) else item: item for item in found}
        else:
            raise InputError(f"{source} holds no photo and no recording")
    return list(items.values())


def _within(path: Path, top: Path, dataset: Path) -> Iterator[Photo | Path]:
    """A recording among photos stays a recording, or its depth images would be taken for photos."""
    if path == dataset or (path != top and path.name.startswith(".")):
        return
    if _is_recording(path):
        yield path
    elif path.is_file():
        yield Photo(top, path)
    elif path.is_dir() and not path.is_symlink():
        for child in sorted(path.iterdir()):
            yield from _within(child, top, dataset)


def _is_recording(path: Path) -> bool:
    return bool(folder_format(path) or bag_paths(path))


class Annotator:
    """Holds the models, which load when the first readable photo needs them."""

    def __init__(self, dataset: Path, settings: OvalSettings) -> None:
        self._folder, self._settings = DatasetFolder(dataset), settings

    def __call__(self, item: Item) -> Outcome:
        if not isinstance(item, Photo):
            return annotate_recording(item, self._folder, self._settings)
        if self._folder.has(item.key):
            return Outcome(resumed=1)
        try:
            picture = read_photo(item.path)
        except InputError as error:
            return Outcome(skipped=[f"{item.path}: {error}"])
        try:
            self._folder.store(item.key, item.folder.name, self._photos.label(picture), self._settings.side)
        except LlmError as error:
            if error.fault in (
                LlmFault.UNREACHABLE,
                LlmFault.REFUSED,
            ):  # The next photo would fare no better.
                raise ModelError(f"stopped, as {self._settings.vlm.name} failed: {error}") from None
            return Outcome(skipped=[f"{item.path}: {error}"])
        return Outcome(annotated=1)

    @cached_property
    def _photos(self) -> "PhotoAnnotator":
        from qsr.learning.oval.photos import PhotoAnnotator

        return PhotoAnnotator(self._settings)
