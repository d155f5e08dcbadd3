"""QSR: a memory for robots that can be asked about in plain language."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from qsr.acting.goals import find_goal as find_goal
    from qsr.acting.grasps import find_grasps as find_grasps
    from qsr.acting.nav_map import read_nav_map as read_nav_map
    from qsr.acting.tasks.planning import plan_task as plan_task
    from qsr.errors import QsrError as QsrError
    from qsr.frames.frame import Frame as Frame
    from qsr.frames.frame import Rgbd as Rgbd
    from qsr.frames.recording import open_recording as open_recording
    from qsr.geometry.camera import Camera as Camera
    from qsr.grounding.answer import Answer as Answer
    from qsr.grounding.grounder import Grounder as Grounder
    from qsr.mapping.mapper import Mapper as Mapper
    from qsr.mapping.offline import map_recording as map_recording
    from qsr.scene.records import SceneObject as SceneObject
    from qsr.scene.scene_map import SceneMap as SceneMap
    from qsr.scene.store import MapStore as MapStore
    from qsr.scene.store import open_map as open_map

# Loaded on first use, so that `qsr --help` and a query pay for no image or model library.
_HOMES = {
    "Answer": "qsr.grounding.answer",
    "Camera": "qsr.geometry.camera",
    "Frame": "qsr.frames.frame",
    "Grounder": "qsr.grounding.grounder",
    "MapStore": "qsr.scene.store",
    "Mapper": "qsr.mapping.mapper",
    "QsrError": "qsr.errors",
    "Rgbd": "qsr.frames.frame",
    "SceneMap": "qsr.scene.scene_map",
    "SceneObject": "qsr.scene.records",
    "find_goal": "qsr.acting.goals",
    "find_grasps": "qsr.acting.grasps",
    "map_recording": "qsr.mapping.offline",
    "open_map": "qsr.scene.store",
    "open_recording": "qsr.frames.recording",
    "plan_task": "qsr.acting.tasks.planning",
    "read_nav_map": "qsr.acting.nav_map",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'qsr' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
