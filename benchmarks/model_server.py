"""What a call to `qsr models serve` costs beyond the model itself: python benchmarks/model_server.py

The networks' results are replayed, since their own time varies by more than the overhead.
"""

import multiprocessing
import time

import numpy as np

from qsr.models import wire
from qsr.models.runtime import load_network
from qsr.models.settings import ModelSettings
from qsr.serve import guard
from qsr.serve.models import Networks, models_app

SETTINGS, ACCESS = ModelSettings(), guard.Access("127.0.0.1", wire.MOST_BYTES)
CALLS = [
    ("detector", [np.zeros((1, 480, 640, 3), np.uint8)]),
    *(("images", [np.zeros((n, 176, 176, 3), np.uint8), np.zeros((n, 2, 121), np.float32)]) for n in (1, 8)),
    ("text", [np.ones((1, wire.TOKENS), np.int64)]),
]


class Replayed(Networks):
    def __init__(self):
        super().__init__(SETTINGS)
        self._results = {}

    def run(self, role, arrays):
        if (key := (role, len(arrays[0]))) not in self._results:
            self._results[key] = super().run(role, arrays)
        return self._results[key]


def serve(listener):
    guard.guarded_server(models_app(Replayed()), ACCESS).run([listener])


def main():
    listener = guard.listen(ACCESS, 0)
    multiprocessing.Process(target=serve, args=(listener,), daemon=True).start()
    client = ModelSettings(url=guard.url_of(listener))
    for role, arrays in CALLS:
        network = load_network(role, client.detector if role == "detector" else client.embedder, client)
        times = []
        for _ in range(201):
            start = time.perf_counter()
            network(*arrays)
            times.append(1000 * (time.perf_counter() - start))
        median, slow = np.percentile(times[1:], [50, 95])
        print(f"{role} {arrays[0].shape}: median {median:.1f} ms, 95% {slow:.1f} ms; real {times[0]:.0f} ms")


if __name__ == "__main__":
    main()
