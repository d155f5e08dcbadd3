"""The scene graph: objects and rooms, and how they lie to each other."""

import json
import re
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
from scipy.spatial import KDTree

from qsr.errors import MissingExtraError
from qsr.export.legend import numbered
from qsr.export.table import flat_fields
from qsr.grounding.index import SceneIndex
from qsr.grounding.layout import centers, length, sizes
from qsr.grounding.relations import Pairs
from qsr.scene.attributes import BELONGS
from qsr.scene.scene_map import SceneMap
from qsr.scene.vocabulary import load_vocabulary

_RELATIONS = {"in": 0.95, "on": 0.85, "above": 0.7, "next_to": 0.85}
"""With the least truth of each; a pair gets the first that holds. Left and right need a viewer."""
_NEIGHBOURS = 24
_OWNER = re.compile(r"\(id (.+)\)$")
_NOT_XML = re.compile("[^\t\n\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def scene_graph(scene: SceneMap) -> dict[str, Any]:
    """In NetworkX's node-link form. An object's node is `object:ID`, and a room's `room:NAME`."""
    objects = numbered(scene)
    rooms = dict.fromkeys(item.room for item in objects.values() if item.room)
    nodes: list[dict[str, Any]] = [{"id": f"room:{room}", "kind": "room", "label": room} for room in rooms]
    edges = []
    for number, item in objects.items():
        node = f"object:{item.id}"
        identity = {"id": node, "kind": "object", "map_id": item.id, "object_id": number}
        nodes.append(identity | item.model_dump(mode="json", exclude={"id"}))
        if item.room:
            edges.append({"source": node, "target": f"room:{item.room}", "relation": "in_room", "score": 1.0})
        owner_id = _OWNER.search(item.attributes.get(BELONGS, ""))
        if owner_id and (owner := scene.get(owner_id[1])):
            edges.append(
                {"source": node, "target": f"object:{owner.id}", "relation": "belongs_to", "score": 1.0}
            )
    about = {"frame": scene.frame, "up": list(scene.up), "revision": scene.revision}
    edges += _spatial_edges(scene)
    return {"directed": True, "multigraph": True, "graph": about, "nodes": nodes, "edges": edges}


def _spatial_edges(scene: SceneMap) -> Iterator[dict[str, Any]]:
    index = SceneIndex(scene, load_vocabulary(extra_terms=scene.terms))
    rows = index.rows
    if len(rows) < 2:
        return
    boxes, items = index.boxes(rows), [index.objects[row] for row in rows.tolist()]
    near = KDTree(centers(boxes)).query(centers(boxes), min(_NEIGHBOURS, len(rows)))[1]
    pairs = np.column_stack([np.arange(len(rows)).repeat(near.shape[1]), near.ravel()])
    pairs = np.unique(np.sort(pairs[pairs[:, 0] != pairs[:, 1]]), axis=0)
    # The smaller thing comes first: a mug is next to a sofa.
    pairs = np.take_along_axis(pairs, np.argsort(length(sizes(boxes))[pairs], kind="stable"), axis=1)
    rooms = index.room_of(rows)[pairs]
    roomless = np.array([not item.room for item in items])[pairs].any(axis=1)
    pairs = pairs[(rooms[:, 0] == rooms[:, 1]) | roomless]
    for relation, least in _RELATIONS.items():
        for turn in (1,) if relation == "in" else (1, -1):
            directed = pairs[:, ::turn]
            scores = Pairs(boxes[directed[:, 0]], boxes[directed[:, 1]]).truth(relation)
            holds = scores >= least
            for ends, score in zip(directed[holds].tolist(), scores[holds].tolist(), strict=True):
                source, target = (f"object:{items[end].id}" for end in ends)
                yield {"source": source, "target": target, "relation": relation, "score": round(score, 3)}
            pairs = pairs[~holds]


def write_json(file: IO[bytes], scene: SceneMap) -> None:
    file.write(json.dumps(scene_graph(scene)).encode() + b"\n")


def write_graphml(file: IO[bytes], scene: SceneMap) -> None:
    try:
        import networkx
    except ImportError:
        raise MissingExtraError("GraphML", "export") from None
    plain = scene_graph(scene)
    graph = networkx.MultiDiGraph(**_for_xml(plain["graph"] | {"up": " ".join(map(str, scene.up))}))
    for node in plain["nodes"]:
        # A key has one type in GraphML, and ids may be text.
        fields = _for_xml(flat_fields(node | ({"map_id": str(node["map_id"])} if "map_id" in node else {})))
        graph.add_nodes_from([(fields.pop("id"), fields)])
    for key, edge in enumerate(map(_for_xml, plain["edges"])):
        graph.add_edge(edge.pop("source"), edge.pop("target"), key, **edge)
    networkx.write_graphml_xml(graph, file)


def _for_xml(fields: dict[str, Any]) -> dict[str, Any]:
    """XML cannot hold most control characters, even escaped, so they are spelt out."""

    def spelt(value: Any) -> Any:
        return _NOT_XML.sub(lambda found: ascii(found[0])[1:-1], value) if isinstance(value, str) else value

    return {spelt(name): spelt(value) for name, value in fields.items()}
