from qsr.scene.operations import Add
from qsr.scene.records import SceneObject
from qsr.scene.store import MapStore


def thing(id, label="mug", **fields):
    return SceneObject(id=id, label=label, **{"center": (1, 2, 3), **fields})


def kitchen(path):
    """A closed map with a mug (1), a sink (2) and a chair (3), at revision 3."""
    with MapStore.create(path) as store:
        labels = ("mug", "sink", "chair")
        store.commit([Add(thing(store.new_id(), label)) for label in labels], author="fusion")
    return path


def labels(scene):
    return {item.id: item.label for item in scene}


def retype(path, old, new):
    text = (path / "scene.md").read_text()
    assert old in text
    (path / "scene.md").write_text(text.replace(old, new, 1))
