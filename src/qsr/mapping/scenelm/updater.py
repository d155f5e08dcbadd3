"""The `scenelm` updater: the model reads the visible part of the map and a keyframe, and rewrites the map."""

import math
from collections import deque
from collections.abc import Iterator

import numpy as np

from qsr.geometry.arrays import Floats
from qsr.geometry.poses import motion
from qsr.mapping.album import Album
from qsr.mapping.reconstruction import Reconstruction
from qsr.mapping.reframing import level_to_map
from qsr.mapping.scenelm.draft import Draft
from qsr.mapping.scenelm.extents import Extents
from qsr.mapping.scenelm.reviser import Reviser
from qsr.mapping.scenelm.script import MOST_ENTRIES, Entry
from qsr.mapping.scenelm.showing import Shown, picture_of, shown
from qsr.mapping.scenelm.writer import Writer
from qsr.mapping.segments import Segments
from qsr.mapping.settings import SceneLmSettings
from qsr.mapping.snapshots import add_views
from qsr.mapping.trail import Bend
from qsr.mapping.updater import Proposal
from qsr.mapping.view import View
from qsr.scene import reasons
from qsr.scene.records import ObjectId, SceneObject
from qsr.scene.store import MapStore
from qsr.scene.vocabulary import Vocabulary

_REMEMBERED_POSES = 8
"""Enough for each camera of a robot that has several."""


class SceneLmUpdater(Reconstruction):
    """Geometry takes in every keyframe, and the model those that are far enough apart."""

    author = "scenelm"

    def __init__(
        self, store: MapStore, vocabulary: Vocabulary, writer: Writer, settings: SceneLmSettings
    ) -> None:
        super().__init__(store, vocabulary)
        self._writer, self._settings, self._album = writer, settings, Album()
        self._asked: deque[tuple[Floats, float]] = deque(maxlen=_REMEMBERED_POSES)
        self._keyframe, self._stamp = 0, 0.0
        self._changed: set[int] = set()
        self._gone: list[SceneObject] = []
        self._points: dict[ObjectId, int] = {}
        """The keyframe at which each object without an extent was placed."""

    def propose(self, keyframe: int, view: View) -> Proposal:
        self._keyframe, self._stamp = keyframe, view.stamp
        segments, touched, found = self._observe(keyframe, view)
        self._changed |= {part for part in touched if part > 0}
        self._album.add(keyframe, view)
        if not self._is_due(view):
            return self.catch_up(completely=True) if self._gone else Proposal()
        self._asked.append((view.camera_to_level, view.stamp))
        draft, extents = self._begin(found)
        self._revise(draft, extents, segments)
        return self._conclude(draft)

    @property
    def pending(self) -> bool:
        return bool(self._changed or self._changed_cells)

    def catch_up(self, *, completely: bool) -> Proposal:
        return self._conclude(self._begin(set())[0])

    def _is_due(self, view: View) -> bool:
        settings = self._settings
        limits = settings.keyframe_distance, math.radians(settings.keyframe_turn)
        return not any(
            abs(view.stamp - stamp) < settings.keyframe_seconds
            and np.less(motion(pose, view.camera_to_level), limits).all()
            for pose, stamp in self._asked
        )

    def _begin(self, shown_parts: set[int]) -> tuple[Draft, Extents]:
        """A draft with what depth alone has found out: what has gone, and what has shown more of itself."""
        draft = Draft(
            self._store, self._vocabulary, self._nearby, self._ownership, self._keyframe, self._stamp
        )
        for item in self._gone:
            draft.remove(item, None, reasons.GONE)
        near = self._ownership.with_siblings(self._changed | {part for part in shown_parts if part > 0})
        extents = Extents(self.parts, near, self._floor)
        for item in filter(None, map(draft.get, sorted(self._ownership.owners(self._changed), key=str))):
            draft.extend(item, None, extents)
        self._gone, self._changed = [], set()
        return draft, extents

    def _revise(self, draft: Draft, extents: Extents, segments: Segments) -> None:
        view = segments.surface.view
        listed = self._listed(draft, view)
        entries = [
            Entry(one.item.label, one.at, one.item.description, id) for id, one in enumerate(listed, 1)
        ]
        if script := self._writer.write(picture_of(view), entries):
            Reviser(draft, segments, extents, self._writer.tally, self._settings.veto).carry_out(
                script, listed
            )

    def _listed(self, draft: Draft, view: View) -> list[Shown]:
        objects = []
        for item in draft.within(view.reach):
            evidence = self._store.evidence(item.id)
            objects.append((item, evidence.points if evidence else np.empty((0, 3))))
        return shown(view, objects, np.linalg.inv(draft.level_to_map))[:MOST_ENTRIES]

    def _conclude(self, draft: Draft) -> Proposal:
        proposal = draft.proposal()
        add_views(proposal, draft.pieces, self._album, self._store)
        self._note_sightings(proposal)
        self._points |= dict.fromkeys(draft.points, self._keyframe)
        self._changed_cells |= self.parts.cells(
            part for piece in draft.pieces.values() for part in piece.parts
        )
        proposal.structure = self._take_structure()
        return proposal

    def _take_verdicts(self, gone: list[SceneObject], recolored: list[SceneObject]) -> None:
        self._gone += gone
        for item in gone:
            self._ownership.clear(item, level_to_map(self._store))

    def _taken_away(self, id: ObjectId, parts: list[int]) -> None:
        self._gone = [item for item in self._gone if item.id != id]
        self._changed -= set(parts)

    def bend(self, bend: Bend) -> Iterator[Proposal]:
        self._album.bend(bend)
        return super().bend(bend)

    def _motions_without_parts(self, bend: Bend) -> dict[ObjectId, Floats]:
        return {
            id: bend.of(keyframe) for id, keyframe in self._points.items() if keyframe > bend.keyframes[0]
        }
