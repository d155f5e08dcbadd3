"""Small maps whose objects have drawn pictures."""

import cv2
import numpy as np

import qsr
from qsr.models.pictures import as_jpeg, framed
from qsr.scene.glimpses import Glimpse
from qsr.scene.operations import Add
from qsr.scene.records import Evidence

BOX = (0.17, 0.17, 0.83, 0.83)


def pillow(pattern, turn=0):
    """A pillow on a grey couch, turned by some degrees."""
    y, x = np.mgrid[-1:1:192j, -1:1:192j]
    marked = {
        "plain": x > 9,
        "dots": np.hypot(x % 0.3 - 0.15, y % 0.3 - 0.15) < 0.07,
        "checks": (x // 0.22 + y // 0.22) % 2 == 0,
    }[pattern]
    cloth = (
        np.where(marked[..., None], (40, 50, 110), (235, 225, 205)) * (1 - 0.35 * (x**2 + y**2))[..., None]
    )
    inside = (np.abs(x) < 0.58 + 0.2 * y**2) & (np.abs(y) < 0.58 + 0.2 * x**2)
    picture = np.where(inside[..., None], cloth, 110 + 25 * y[..., None]).astype(np.uint8)
    warp = cv2.getRotationMatrix2D((96, 96), turn, 1)
    return cv2.warpAffine(picture, warp, (192, 192), borderMode=cv2.BORDER_REPLICATE)


def evidence_of(pattern, embedder=None, keyframes=(1, 2, 3)):
    views = tuple(Glimpse(as_jpeg(pillow(pattern, 5 * k)), BOX, k, 100 - k) for k in keyframes)
    embedding = embedder and embedder.embed_pictures([framed(pillow(pattern), BOX, 0.15, 176)])[0]
    return Evidence(np.zeros((1, 3)), 0.02, 1, 0, embedding, embedder.name if embedder else "", views=views)


def make_map(path, patterns, embedder=None, **fields):
    """Pillows 1, 2, ... a metre apart. One whose pattern is None has no pictures."""
    fields = {"label": "pillow", "size": (0.4, 0.15, 0.4), "confidence": 0.6} | fields
    with qsr.MapStore.create(path) as store:
        for id, pattern in enumerate(patterns, 1):
            evidence = {id: evidence_of(pattern, embedder)} if pattern else {}
            item = qsr.SceneObject(id=id, center=(id, 0, 0.5), **fields)
            store.commit([Add(item)], author="fusion", evidence=evidence)
    return path
