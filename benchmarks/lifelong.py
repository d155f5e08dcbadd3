"""What a long life does to a map.

python benchmarks/lifelong.py replays RECORDING ...   plants 20 false objects, and replays three times
python benchmarks/lifelong.py scale                   time per keyframe with 100 and 100,000 objects
python benchmarks/lifelong.py memory [REPLAYS]        one mapper's memory over replays of a simulated room
"""

import resource
import sys
import tempfile
import time
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

import qsr
from qsr.frames.recording import open_recording
from qsr.geometry.poses import transform
from qsr.scene.operations import Add
from qsr.scene.records import Evidence, SceneObject
from qsr.sim.home import make_home
from qsr.sim.recording import SimulatedRecording


def free_places(recording, count):
    """Between the camera and the nearest surface ahead of it."""
    frames = [frame for frame in open_recording(recording) if frame.camera_to_world is not None]
    rng, places = np.random.default_rng(0), []
    while len(places) < count:
        frame = frames[rng.integers(len(frames))]
        depth = frame.load().depth
        height, width = depth.shape
        middle = depth[height // 3 : 2 * height // 3, width // 3 : 2 * width // 3]
        if (middle > 0).mean() > 0.9 and (nearest := np.percentile(middle[middle > 0], 2)) > 1.3:
            places.append(
                transform(frame.camera_to_world, np.array([0, 0, rng.uniform(0.55, 0.7) * nearest]))
            )
    return places


def replays(folder, *recordings):
    for recording in map(Path, recordings):
        path = folder / recording.name
        real = list(qsr.map_recording(recording, path))
        false = [
            SceneObject(id=f"false-{number}", label="box", center=tuple(place), size=(0.2, 0.2, 0.2))
            for number, place in enumerate(free_places(recording, 20))
        ]
        with qsr.MapStore.open(path) as store:
            store.commit(map(Add, false), author="benchmark")
        for replay in (1, 2, 3):
            scene = qsr.map_recording(recording, path, resume=True)
            left = sum(item.id in scene.objects for item in false)
            lost = sum(scene.get(item.id) is None for item in real)
            print(
                f"{recording.name}, replay {replay}: {len(false) - left} of {len(false)} false objects gone,"
                f" {lost} of {len(real)} real ones lost, {len(scene) - left} objects",
                flush=True,
            )


def room():
    return [replace(frame, load=cache(frame.load)) for frame in SimulatedRecording(make_home(1000, rooms=1))]


def replay(mapper, frames):
    for frame in frames:
        mapper.add(frame)
        while mapper.pending:
            mapper.catch_up()


def scale(folder):
    frames, rng = room(), np.random.default_rng(0)
    for count in (100, 100_000, 100, 100_000):
        path = Path(tempfile.mkdtemp(dir=folder))
        with qsr.Mapper(path) as mapper:
            for frame in frames:
                mapper.add(frame)
        # Two objects to a square metre, beside the room.
        side = np.sqrt(count / 2)
        centers = rng.uniform((20, 0, 0), (20 + side, side, 2), (count - len(mapper.scene), 3))
        with qsr.MapStore.open(path) as store:
            others = [
                SceneObject(id=f"far-{n}", label="box", center=tuple(center), size=(0.2, 0.2, 0.2))
                for n, center in enumerate(centers.round(3).tolist())
            ]
            surface = rng.uniform(-0.1, 0.1, (100, 3))
            evidence = {item.id: Evidence(surface + item.center, 0.02, 0, 0.0) for item in others}
            store.commit(map(Add, others), author="benchmark", evidence=evidence)
        start = time.perf_counter()
        with qsr.Mapper(path, resume=True) as mapper:
            opened = time.perf_counter()
            for _ in range(3):
                replay(mapper, frames)
            each = 1000 * (time.perf_counter() - opened) / mapper.keyframes
        print(
            f"{count} objects: {each:.0f} ms a keyframe; the mapper starts in {opened - start:.1f} s",
            flush=True,
        )


def memory(folder, count="100"):
    frames = room()
    with qsr.Mapper(folder / "map") as mapper:
        for number in range(1, int(count) + 1):
            for frame in frames:
                mapper.add(frame)
            if number % 10 == 0:
                peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
                print(f"replay {number}: peak {peak:.0f} MB, {len(mapper.scene)} objects", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        {"replays": replays, "scale": scale, "memory": memory}[sys.argv[1]](Path(scratch), *sys.argv[2:])
