"""What `qsr serve` adds to a query, and whether it holds under load: python benchmarks/serving.py MAP

It works on a copy of the map. The mapper is stood in for by a process that commits ten times a second.
"""

import argparse
import http.client
import itertools
import json
import multiprocessing
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import quote

import numpy as np
import psutil

import qsr
from qsr.scene.operations import Add, Edit, Remove

CLIENTS, SECONDS, PAIRS = 32, 60, 1000


@contextmanager
def served(path):
    command = [Path(sys.executable).with_name("qsr"), "serve", path, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            port = int(re.search(r"127\.0\.0\.1:(\d+)", server.stdout.readline())[1])
            yield lambda: closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60))
        finally:
            server.terminate()


def call(connection, method, path, body=None):
    connection.request(method, path, body and json.dumps(body).encode(), {"Content-Type": "application/json"})
    response = connection.getresponse()
    return response.status, response.read()


def questions_for(scene):
    labels = [label for label, _ in Counter(item.label for item in scene).most_common(10)]
    pairs = itertools.pairwise(labels)
    return [f"the {label}" for label in labels] + [f"the {a} next to the {b}" for a, b in pairs]


def cpu_seconds():
    """Of this process and the server."""
    return time.process_time() + sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())


def overhead(path, connect):
    """Each question is asked in this process and then over HTTP, so that both meet the same load."""
    scene, grounder, times = qsr.open_map(path), qsr.Grounder(), []
    grounder.warm(scene)
    with connect() as connection:
        for turn, text in zip(range(-200, PAIRS), itertools.cycle(questions_for(scene))):
            if turn <= 0:  # Still warming up.
                spent, asking = cpu_seconds(), 0.0
            start, start_cpu = time.perf_counter(), time.process_time()
            answer = grounder.ask(scene, text)
            middle, asking = time.perf_counter(), asking + time.process_time() - start_cpu
            reply = json.loads(call(connection, "POST", "/query", {"text": text})[1])
            times.append((middle - start, time.perf_counter() - middle))
            assert reply["status"] == answer.status
    added_cpu = 1000 * (cpu_seconds() - spent - 2 * asking) / PAIRS
    direct, remote = 1000 * np.array(times[-PAIRS:]).T
    print(
        f"{len(scene)} objects; median ms: in process {np.median(direct):.2f}, HTTP {np.median(remote):.2f}"
    )
    print("added ms: median {:.2f}, 95th percentile {:.2f}".format(*np.percentile(remote - direct, [50, 95])))
    print(f"added CPU ms, of client and server together: mean {added_cpu:.2f}")


def write(path, stop):
    """Adds twins of the map's objects, so that the questions meet them, then moves and removes them."""
    with qsr.MapStore.open(path) as store:
        store.start_run("benchmark")
        originals, twins = list(store.scene), deque()
        while not stop.wait(0.1):
            twin = random.choice(originals).model_copy(update={"id": store.new_id()})
            operations = [Add(twin)]
            if len(twins) == 20:
                operations += [Remove(twins.popleft()), Edit(twins[-1], {"center": twin.center})]
            store.commit(operations, author="fusion")
            twins.append(twin.id)


def client(connect, items, questions, until, seed):
    chance, results = random.Random(seed), []
    with connect() as connection:
        while (start := time.monotonic()) < until:
            text, item = chance.choice(questions), chance.choice(items)
            requests = {
                60: ("POST", "/query", {"text": text}),
                14: ("GET", "/objects"),
                12: ("GET", f"/objects/{quote(str(item.id))}"),
                7: ("GET", "/health"),
                4: ("GET", "/scene.md"),
                2: ("POST", "/approach", {"text": text, "start": [*item.center[:2], 0]}),
                1: ("PATCH", f"/objects/{quote(str(item.id))}", {"description": f"Checked at {start}."}),
            }
            try:
                outcome = call(connection, *requests[chance.choices(list(requests), list(requests))[0]])[0]
            except (OSError, http.client.HTTPException) as error:
                outcome = repr(error)
                connection.close()
            results.append((outcome, time.monotonic() - start))
    return results


def mirror(connect):
    """A copy of the map, made from the stream alone, as of the object labelled "the end"."""
    copy = {}
    with connect() as connection:
        connection.request("GET", "/updates")
        for line in connection.getresponse():
            if line.startswith(b"data:"):
                update = json.loads(line[5:])
                copy = {id: item for id, item in copy.items() if not update["reset"]}
                copy = {id: item for id, item in copy.items() if id not in update["removed"]}
                copy |= {item["id"]: item for item in update["objects"]}
                if any(item["label"] == "the end" for item in update["objects"]):
                    return copy


def load(path, connect):
    scene, context = qsr.open_map(path), multiprocessing.get_context("spawn")
    first, items, questions, stop = scene.revision, list(scene), questions_for(scene), context.Event()
    writer = context.Process(target=write, args=(path, stop), daemon=True)
    writer.start()
    while not scene.refresh() and writer.is_alive():
        time.sleep(0.1)
    with ThreadPoolExecutor(CLIENTS + 1) as pool:
        copy, until = pool.submit(mirror, connect), time.monotonic() + SECONDS
        each = pool.map(lambda seed: client(connect, items, questions, until, seed), range(CLIENTS))
        outcomes, seconds = zip(*itertools.chain(*each), strict=True)
        stop.set()
        writer.join()
        with connect() as connection:
            call(connection, "POST", "/objects", {"label": "the end", "center": [0, 0, 0]})
    scene.refresh()
    print(f"{CLIENTS} clients for {SECONDS} s, over {scene.revision - first} revisions: {Counter(outcomes)}")
    print("ms: median {:.0f}, 95th percentile {:.0f}".format(*1000 * np.percentile(seconds, [50, 95])))
    same = copy.result() == {item.id: item.model_dump(mode="json") for item in scene}
    print(f"the writer's exit code: {writer.exitcode}; the stream's copy equals the map: {same}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("map", type=Path)
    parser.add_argument("--no-load", action="store_true", help="Only the time that HTTP adds.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = shutil.copytree(options.map, Path(folder) / "map")
        with served(path) as connect:
            for measure in [overhead] if options.no_load else [overhead, load]:
                measure(path, connect)
                print(f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores", flush=True)


if __name__ == "__main__":
    main()
