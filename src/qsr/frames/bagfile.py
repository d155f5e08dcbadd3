"""Messages from a ROS 1 or ROS 2 bag, in order or one at a time."""

import re
import threading
import weakref
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from qsr.errors import RecordingError

_STORAGE = (".mcap", ".db3")


class Address(NamedTuple):
    topic: str
    logged: int
    """Nanoseconds, by the recorder's clock."""
    repeat: int
    """How many earlier messages on the topic were logged at that same time, as under a simulated clock."""


def bag_paths(path: Path) -> list[Path]:
    """What rosbags opens for `path`; empty if it is no bag."""
    if not path.is_dir():
        return [path] if path.suffix in (".bag", *_STORAGE) else []
    if (path / "metadata.yaml").is_file():
        return [path]
    # A recorder that is killed leaves its numbered files without metadata.yaml.
    files = sorted(file for file in path.iterdir() if file.suffix in (".bag", *_STORAGE))
    return files if len({(re.sub(r"_\d+$", "", file.stem), file.suffix) for file in files}) == 1 else []


class BagFile:
    """Stays open while anything refers to it, since frames are loaded long after they were listed."""

    def __init__(self, path: Path) -> None:
        # rosbags builds its type stores on import, which a folder recording need not wait for.
        from rosbags.highlevel import AnyReader
        from rosbags.typesys import Stores, get_typestore

        self.path = path
        self._lock = threading.Lock()
        paths = bag_paths(path)
        self.format = "ros1-bag" if paths[0].suffix == ".bag" and paths[0].is_file() else "ros2-bag"
        with self._reading():
            # Humble's SQLite bags hold no message definitions.
            self._reader = AnyReader(paths, default_typestore=get_typestore(Stores.ROS2_HUMBLE))
            self._reader.open()
        weakref.finalize(self, self._reader.close)
        self.topics = {link.topic: link.msgtype for link in self._reader.connections if link.msgcount}
        """The type of each topic that has messages."""

    def scan(self, topics: Collection[str]) -> Iterator[tuple[Address, Any]]:
        """Every message on `topics`, as logged. Not for use while another thread reads."""
        latest: dict[str, Address] = {}
        with self._reading():
            for link, logged, data in self._messages(topics):
                last = latest.get(link.topic)
                repeat = last.repeat + 1 if last and last.logged == logged else 0
                latest[link.topic] = Address(link.topic, logged, repeat)
                yield latest[link.topic], self._reader.deserialize(data, link.msgtype)

    def first(self, topic: str) -> Any:
        for _, message in self.scan([topic]):
            return message
        raise self._damaged(f"the messages on {topic} are missing")

    def read(self, address: Address) -> Any:
        with self._lock, self._reading():
            messages = self._messages([address.topic], address.logged, address.logged + 1)
            [(link, _, data)] = islice(messages, address.repeat, address.repeat + 1)
            del messages  # ends the query while the lock is held
            return self._reader.deserialize(data, link.msgtype)

    def _messages(self, topics: Collection[str], *span: int) -> Iterator[tuple[Any, int, bytes]]:
        links = [link for link in self._reader.connections if link.topic in topics]
        return self._reader.messages(links, *span) if links else iter(())

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except PermissionError as error:
            raise RecordingError(f"cannot read {self.path}: {error.strerror}") from error
        except Exception as error:  # damage surfaces as any error of SQLite, struct or a decompressor
            raise self._damaged(str(error).rstrip(".") or type(error).__name__) from error

    def _damaged(self, cause: str) -> RecordingError:
        repair = "`rosbag reindex`" if self.format == "ros1-bag" else "`mcap recover` or `ros2 bag reindex`"
        return RecordingError(
            f"{self.path} is truncated or damaged ({' '.join(cause.split())}); "
            f"copy it again, or if the recorder was killed, try {repair}"
        )
