import csv
import json
from xml.etree import ElementTree

import networkx
import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from qsr import QsrError, SceneMap
from qsr.export.files import check_outputs, export
from qsr.export.graph import scene_graph
from qsr.export.labelled import label_cloud

ODD = '=1+1 <b>&"é杯\nend_header\x07'
OBJECTS = [
    {"id": 3, "label": "table", "center": (0, 0, 0.4), "size": (1.2, 0.8, 0.8), "room": "kitchen"},
    {"id": "007", "label": ODD, "center": (-0.2, 0, 0.85), "size": (0.1, 0.1, 0.1), "room": "kitchen"}
    | {"color": (255, 0, 16), "attributes": {"material": " @steel", "label": "x;=2"}},
    {"id": 9, "label": "chair", "center": (1, 0, 0.4), "size": (0.5, 0.5, 0.8)}
    | {"attributes": {"belongs to": "table (id 3)", "usual for chair": "movable"}},
    {"id": 10, "label": "lamp", "center": (0.3, 0, 2), "size": (0.3, 0.3, 0.3)},
    {"id": 11, "label": "dock", "center": (8, 0, 0)},
]
POINTS = np.array([(0.5, 0, 0.8), (-0.2, 0, 0.9), (4, 4, 4)])
SCENE = SceneMap.from_objects(OBJECTS)


@pytest.fixture
def own(tmp_path):
    trimesh.PointCloud(POINTS, colors=[(9, 99, 199)] * 3).export(tmp_path / "own.ply")
    return tmp_path / "own.ply"


def test_ply_holds_ids_colours_and_a_legend(own, tmp_path):
    export(SCENE, path := tmp_path / "a.ply", label_cloud(SCENE, own), real_colors=True)
    cloud = trimesh.load(path)
    assert np.allclose(cloud.vertices, POINTS) and (cloud.colors[:, :3] == (9, 99, 199)).all()
    assert cloud.metadata["_ply_raw"]["vertex"]["data"]["object_id"].tolist() == [3, 12, 0]
    legend = path.read_bytes().split(b'comment object_id 12 "007" ')[1].splitlines()[0]
    assert json.loads(legend) == ODD


@pytest.mark.parametrize("name", ["a.glb", "a.gltf"])
@pytest.mark.parametrize("up", [(0, 0, 1), (0, -1, 0), (0, 0, -1), (0.6, 0, 0.8)])
def test_gltf_has_y_up_and_named_boxes(own, tmp_path, name, up):
    scene = SceneMap.from_objects(OBJECTS, up=up)
    export(scene, tmp_path / name, label_cloud(scene, own))
    loaded = trimesh.load(tmp_path / name)

    def vertices(node):
        pose, geometry = loaded.graph[node]
        return trimesh.transform_points(loaded.geometry[geometry].vertices, pose)

    assert np.allclose(np.sort(vertices("cloud")[:, 1]), np.sort(POINTS @ up), atol=1e-5)
    assert np.isclose(vertices(f"{ODD} (007)")[:, 1].mean(), np.dot(OBJECTS[1]["center"], up), atol=1e-5)
    edges = np.linalg.norm(np.diff(vertices("table (3)").reshape(12, 2, 3), axis=1), axis=-1)
    assert np.allclose(np.sort(edges.ravel()), [0.8] * 8 + [1.2] * 4)


@pytest.mark.parametrize("turn", [Rotation.identity(), Rotation.from_euler("xy", (100, 25), degrees=True)])
def test_relations_do_not_depend_on_which_way_is_up(turn):
    turned = [
        each | {"center": turn.apply(each["center"]), "orientation": turn.as_quat()} for each in OBJECTS
    ]
    edges = scene_graph(SceneMap.from_objects(turned, up=turn.apply((0, 0, 1))))["edges"]
    assert {(edge["source"], edge["relation"], edge["target"]) for edge in edges} >= {
        ("object:007", "on", "object:3"),
        ("object:10", "above", "object:3"),
        ("object:9", "next_to", "object:3"),
        ("object:9", "belongs_to", "object:3"),
        ("object:3", "in_room", "room:kitchen"),
    }
    assert "object:11" not in json.dumps(edges)


def test_json_and_graphml_hold_one_graph(tmp_path):
    for name in ("a.json", "a.graphml"):
        export(SCENE, tmp_path / name)
    graph = networkx.node_link_graph(json.loads((tmp_path / "a.json").read_text()), edges="edges")
    assert graph.nodes["object:007"]["label"] == ODD
    root = ElementTree.parse(tmp_path / "a.graphml").getroot()
    keys = {key.get("id"): key.get("attr.name") for key in root.findall("{*}key")}
    nodes = {n.get("id"): {keys[d.get("key")]: d.text for d in n} for n in root.findall(".//{*}node")}
    assert nodes.keys() == set(graph) and len(root.findall(".//{*}edge")) == len(graph.edges)
    assert nodes["object:007"]["label"] == ODD.replace("\x07", r"\x07")
    assert nodes["object:007"]["attribute:material"] == " @steel"
    assert nodes["object:9"]["usual"] == "movable"


def test_csv_holds_no_formula(tmp_path):
    export(SCENE, tmp_path / "a.csv")
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        row = list(csv.DictReader(file, quoting=csv.QUOTE_NONNUMERIC))[1]
    assert (row["label"], row["attribute:material"]) == (f"'{ODD}", "' @steel")
    assert row["attribute:label"] == "x;'=2"
    assert (row["id"], row["object_id"], row["center_x"], row["color"]) == ("007", 12, -0.2, "#ff0010")


def test_an_empty_map_has_all_but_a_cloud(tmp_path):
    for name in ("a.glb", "a.json", "a.graphml", "a.csv"):
        export(SceneMap(), tmp_path / name)
    with pytest.raises(QsrError, match="no points"):
        export(SceneMap(), tmp_path / "a.ply")
    assert len(list(tmp_path.iterdir())) == 4


def test_inputs_are_never_overwritten(own, tmp_path):
    (tmp_path / "link.ply").symlink_to(own)
    for output, source in [(own, own), (tmp_path / "link.ply", own), (own, tmp_path)]:
        with pytest.raises(QsrError, match="is an input"):
            check_outputs([output], [source], replace=True)
    with pytest.raises(QsrError, match="--force"):
        check_outputs([own], [], replace=False)


def test_the_command(qsr_main, own, tmp_path):
    (source := tmp_path / "objects.json").write_text(json.dumps({"objects": OBJECTS}))
    qsr_main("import", source, "-o", tmp_path / "map")
    outputs = ["-o", tmp_path / "a.ply", "-o", tmp_path / "a.csv"]
    done = qsr_main("export", tmp_path / "map", "--cloud", own, *outputs, "--json")
    assert json.loads(done.stdout)["points"] == 3
    refused = qsr_main("export", tmp_path / "map", "--cloud", own, "-o", own, "--force")
    assert refused.returncode == 1 and refused.stderr.count("\n") == 1
