"""What `map.db` keeps of the sensor data: evidence, runs, keyframes and structure.

Points and poses stay in the frame that the map began in, as voxels would blur each time that it moved.

The `*_row` functions check and pack before a transaction begins; the others run inside one.
"""

import json
import time
from collections.abc import Iterable
from typing import cast

import numpy as np

from qsr.errors import InputError
from qsr.geometry.arrays import Floats
from qsr.geometry.poses import transform
from qsr.scene import glimpses
from qsr.scene.database import Database
from qsr.scene.glimpses import Glimpse
from qsr.scene.packing import pack_voxels, scaled_voxels, unpack_voxels
from qsr.scene.records import Evidence, Keyframe, ObjectId

Cell = tuple[int, int, int]
Row = tuple[object, ...]

STRUCTURE_KINDS = ("floor", "wall", "ceiling", "clutter")
"""Clutter is all else that was seen and is no object."""

_EVIDENCE = "keyframe, last_seen, embedding_model, embedding_shape, embedding, voxels, thumbnail"
_EARLIEST_DATE = 1e9
"""September 2001. Smaller stamps count from the start of a recording, a simulation or a boot."""
_CLOCK_SLACK = 3600


def sensed_to_map(database: Database) -> Floats:
    """The motion from the frame that the map began in to its present one."""
    return np.array(database.get_or("sensed_to_map", np.eye(4).tolist()), float)


def scale_factor(database: Database) -> float:
    """How many times larger the map is than when it was made."""
    return float(database.get_or("scale_factor", 1.0))


def note_scale(database: Database, factor: float) -> None:
    for *key, voxels in database.run("SELECT kind, x, y, z, voxels FROM structure").fetchall():
        database.run(
            "UPDATE structure SET voxels = ? WHERE (kind, x, y, z) = (?, ?, ?, ?)",
            scaled_voxels(voxels, factor),
            *key,
        )
    database.set("scale", "set")
    database.set("scale_factor", scale_factor(database) * factor)
    # The text's header changes even if no object does.
    database.set("text", database.get("text") | {"revision": None})


def _unmoved(points: Floats, to_map: Floats) -> Floats:
    points = np.asarray(points, dtype=float)
    return transform(np.linalg.inv(to_map), points) if points.shape[1:] == (3,) else points


def evidence_row(id: ObjectId, evidence: Evidence, to_map: Floats) -> Row:
    shape = embedding = None
    if evidence.embedding is not None:
        halves = np.asarray(evidence.embedding, dtype="<f2")
        if not np.isfinite(halves).all():
            raise InputError(f"the embedding of object {id!r} is not finite as float16")
        shape, embedding = json.dumps(halves.shape), halves.tobytes()
    voxels = pack_voxels(_unmoved(evidence.points, to_map), evidence.voxel_size)
    anchor = int(evidence.keyframe), float(evidence.last_seen)
    pictures = bytes(evidence.thumbnail), glimpses.pack(evidence.views)
    return str(id), *anchor, evidence.embedding_model, shape, embedding, voxels, *pictures


def write_evidence(database: Database, row: Row) -> None:
    """Evidence of an object that is not in the map is dropped."""
    _note_sighting(database, str(row[0]), cast(float, row[2]))
    database.run(
        f"INSERT OR REPLACE INTO evidence (key, {_EVIDENCE}, views) SELECT ?, ?, ?, ?, ?, ?, ?, ?, ?"
        " WHERE EXISTS (SELECT 1 FROM objects WHERE key = ? AND record IS NOT NULL)",
        *row,
        row[0],
    )


def _note_sighting(database: Database, key: str, stamp: float) -> None:
    known = database.value("SELECT last_seen FROM evidence WHERE key = ?", key)
    if known is not None and stamp in (known, 0):
        return  # Written again, as in a new frame, without having been seen again.
    now = time.time()
    seen = min(stamp, now) if _EARLIEST_DATE < stamp < now + _CLOCK_SLACK else now
    database.run("UPDATE objects SET seen = ? WHERE key = ? AND record IS NOT NULL", seen, key)


def read_sighting(database: Database, id: ObjectId) -> float | None:
    """By the wall clock. It outlives the object's evidence."""
    seen: float | None = database.value("SELECT seen FROM objects WHERE key = ?", str(id))
    return seen


def read_evidence(database: Database, id: ObjectId) -> Evidence | None:
    row = database.run(f"SELECT {_EVIDENCE} FROM evidence WHERE key = ?", str(id)).fetchone()
    if row is None:
        return None
    keyframe, last_seen, model, shape, embedding, voxels, thumbnail = row
    if embedding is not None:
        embedding = _embedding(shape, embedding)
    points, voxel_size = unpack_voxels(voxels)
    points = transform(sensed_to_map(database), points)
    views = _stored_views(database, id)
    return Evidence(points, voxel_size, keyframe, last_seen, embedding, model, thumbnail, views)


def _stored_views(database: Database, id: ObjectId) -> tuple[Glimpse, ...]:
    if not database.has_column("evidence", "views"):
        return ()
    return glimpses.unpack(database.value("SELECT views FROM evidence WHERE key = ?", str(id)) or b"")


def read_views(database: Database, id: ObjectId) -> tuple[Glimpse, ...]:
    """The object's pictures, best first. Where a map has only its thumbnail, that is the one."""
    if views := _stored_views(database, id):
        return views
    thumbnail = database.value("SELECT thumbnail FROM evidence WHERE key = ?", str(id))
    return (Glimpse(thumbnail, (0.1, 0.1, 0.9, 0.9)),) if thumbnail else ()


def read_embeddings(database: Database, ids: Iterable[ObjectId], model: str) -> dict[ObjectId, Floats]:
    """(views, D) for those of the objects that this model embedded."""
    wanted = {str(id): id for id in ids}
    rows = database.run(
        "SELECT key, embedding_shape, embedding FROM evidence"
        " WHERE embedding_model = ? AND embedding IS NOT NULL",
        model,
    )
    return {wanted[key]: np.atleast_2d(_embedding(*stored)) for key, *stored in rows if key in wanted}


def commonest_embedding_model(database: Database) -> str:
    query = (
        "SELECT embedding_model FROM evidence WHERE embedding IS NOT NULL GROUP BY 1 ORDER BY count(*) DESC"
    )
    return str(database.value(query) or "")


def _embedding(shape: str, halves: bytes) -> Floats:
    return np.frombuffer(halves, "<f2").astype(np.float32).reshape(json.loads(shape))


def read_all_points(database: Database) -> dict[str, Floats]:
    """By key, of every object that has any."""
    to_map = sensed_to_map(database)
    unpacked = (
        (key, unpack_voxels(voxels)[0]) for key, voxels in database.run("SELECT key, voxels FROM evidence")
    )
    return {key: transform(to_map, points) for key, points in unpacked if len(points)}


def write_run(database: Database, source: str) -> int:
    identity = np.eye(4, dtype="<f8").tobytes()
    database.run(
        "INSERT INTO runs (source, time, run_to_map) VALUES (?, ?, ?)", source, time.time(), identity
    )
    return int(database.value("SELECT last_insert_rowid()"))


def next_keyframe_id(database: Database) -> int:
    stored = database.value("SELECT coalesce(max(id), 0) FROM keyframes")
    id = int(max(database.get("next_keyframe_id"), stored + 1))
    database.set("next_keyframe_id", id + 1)
    return id


def keyframe_row(keyframe: Keyframe, to_map: Floats) -> Row:
    pose = np.asarray(keyframe.camera_to_world, dtype="<f8")
    if pose.shape != (4, 4) or not np.isfinite(pose).all():
        raise InputError(f"the pose of keyframe {keyframe.id} should be a finite 4x4 matrix")
    return int(keyframe.id), float(keyframe.stamp), keyframe.source, (np.linalg.inv(to_map) @ pose).tobytes()


def write_keyframe(database: Database, row: Row, run: int | None) -> None:
    """Writing a keyframe again corrects its pose; it stays in its run."""
    database.run(
        "INSERT INTO keyframes (id, stamp, source, camera_to_world, run) VALUES (?, ?, ?, ?, ?)"
        " ON CONFLICT (id) DO UPDATE SET camera_to_world = excluded.camera_to_world",
        *row,
        run,
    )


def read_keyframes(database: Database) -> list[Keyframe]:
    rows = database.run("SELECT id, stamp, camera_to_world, source FROM keyframes ORDER BY id")
    to_map = sensed_to_map(database)
    return [
        Keyframe(id, stamp, to_map @ np.frombuffer(pose, "<f8").reshape(4, 4), source)
        for id, stamp, pose, source in rows
    ]


def chunk_row(kind: str, cell: Cell, points: Floats, voxel_size: float, to_map: Floats) -> Row:
    return kind, *map(int, cell), pack_voxels(_unmoved(points, to_map), voxel_size) if len(points) else None


def write_chunk(database: Database, row: Row, run: int | None) -> None:
    if row[-1] is None:
        database.run("DELETE FROM structure WHERE (kind, x, y, z) = (?, ?, ?, ?)", *row[:-1])
    else:
        database.run(
            "INSERT OR REPLACE INTO structure (kind, x, y, z, voxels, run) VALUES (?, ?, ?, ?, ?, ?)",
            *row,
            run,
        )


def read_structure(database: Database, kind: str, cell: Cell | None) -> Floats:
    if cell is None:
        rows = database.run("SELECT voxels FROM structure WHERE kind = ? ORDER BY x, y, z", kind)
    else:
        rows = database.run(
            "SELECT voxels FROM structure WHERE (kind, x, y, z) = (?, ?, ?, ?)", kind, *map(int, cell)
        )
    points = np.concatenate([np.empty((0, 3)), *(unpack_voxels(voxels)[0] for (voxels,) in rows)])
    return transform(sensed_to_map(database), points) if len(points) else points
