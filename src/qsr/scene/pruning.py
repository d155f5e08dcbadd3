"""Bounding the growth of the log and of the keyframes. Call these inside a writing transaction."""

import time
from dataclasses import dataclass

from qsr.scene import frame_moves, ledger
from qsr.scene.database import Database
from qsr.scene.operations import PERSON
from qsr.scene.reasons import DUPLICATE, FIRST_SEEN, FRAME_MOVED, RETRACTED, SEEN_BETTER


@dataclass(frozen=True)
class HistoryLimits:
    recent: int = 20_000
    """The newest operations, which are all kept."""
    recent_seconds: float = 86_400
    """So are those this young, up to ten times `recent`."""
    older: int = 100_000
    """What is kept before those, once refinements have been dropped."""
    keyframes: int = 20_000
    """The newest keyframes. Anchors of evidence are kept besides."""


def prune_if_due(database: Database, limits: HistoryLimits) -> None:
    """Each table is pruned whenever it has grown by a twentieth of its limit."""
    revision, keyframe = database.get("revision"), database.value("SELECT max(id) FROM keyframes") or 0
    done = database.get_or("pruned_at", {"revision": 0, "keyframe": 0})
    if revision - done["revision"] > limits.recent // 20:
        _prune_log(database, limits, revision)
        database.set("pruned_at", done := done | {"revision": revision})
    if keyframe - done["keyframe"] > limits.keyframes // 20:
        database.run(
            "DELETE FROM keyframes WHERE id <= (SELECT id FROM keyframes ORDER BY id DESC LIMIT 1 OFFSET ?)"
            " AND NOT EXISTS (SELECT 1 FROM evidence WHERE keyframe = keyframes.id)",
            max(limits.keyframes, 1),
        )
        database.set("pruned_at", done | {"keyframe": keyframe})


def _prune_log(database: Database, limits: HistoryLimits, newest: int) -> None:
    start = ledger.oldest_revision(database)
    aged = ledger.revision_at(database, time.time() - limits.recent_seconds)
    end = min(newest - limits.recent, max(aged, newest - 10 * limits.recent))
    # An edit of scene.md is compared with the revision in its header, which must stay exact.
    if (shown := database.get("text")["revision"]) is not None:
        end = min(end, shown)
    if end <= start:
        return
    database.set("history_from", ledger.first_revision(database))
    database.set("whole_from", end)
    # An object's earlier operations then read as if they had already seen it that well.
    database.run(
        "DELETE FROM operations WHERE revision > ? AND revision <= ? AND reason = ? AND author != ?",
        *(start, end, SEEN_BETTER, PERSON),
    )
    # What the mapper added and took back, with nothing else to tell.
    database.run(
        "DELETE FROM operations WHERE key IN (SELECT key FROM operations AS last"
        " WHERE revision > ? AND revision <= ? AND reason IN (?, ?) AND NOT EXISTS ("
        " SELECT 1 FROM operations WHERE key = last.key"
        " AND (revision > last.revision OR author = ? OR reason NOT IN (?, ?, ?, ?))))",
        *(start, end, DUPLICATE, RETRACTED, PERSON, FIRST_SEEN, FRAME_MOVED, DUPLICATE, RETRACTED),
    )
    # On odometry the frame moves every few metres, which would soon push all else out.
    last_move = database.value("SELECT coalesce(max(revision), 0) FROM frame_moves WHERE revision <= ?", end)
    moves = "SELECT count(*) FROM operations WHERE revision < ? AND reason = ?"
    if database.value(moves, last_move, FRAME_MOVED) > limits.older // 4:
        frame_moves.fold(database, last_move)
    cut = database.value(
        "SELECT revision FROM operations WHERE revision <= ? ORDER BY revision DESC LIMIT 1 OFFSET ?",
        *(end, limits.older),
    )
    if cut is not None:
        database.run("DELETE FROM operations WHERE revision <= ?", cut)
        database.run("DELETE FROM frame_moves WHERE revision <= ?", cut)
        database.set("history_from", cut)
