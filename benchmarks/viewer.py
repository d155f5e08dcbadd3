"""How soon the viewer is usable, and what a frame costs: python benchmarks/viewer.py [MAP]

Without a map it makes one of 5,000 boxes. It needs the `dev` extra and chromium, which draws in software
here, so `frame_ms` is far above a graphics card's; `script_ms` is the page's own share of it. `cpu` figures
add up the server, the browser and its driver, and depend less on what else is running.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import psutil
from playwright.sync_api import Browser, sync_playwright

import qsr
from qsr.scene.operations import Add

FRAMES = 20
TIMED_FRAMES = """
  window.costs = [];
  window.nextFrame = requestAnimationFrame.bind(window);
  window.requestAnimationFrame = (draw) => nextFrame(() => {
    const began = performance.now();
    draw();
    costs.push(performance.now() - began);
  });"""
ZOOMING = """async (frames) => {
  const canvas = document.querySelector("canvas"), rest = () => new Promise(nextFrame);
  costs.length = 0;
  const began = performance.now();
  for (let frame = 0; frame < frames; frame++) {
    canvas.dispatchEvent(new WheelEvent("wheel", { deltaY: -10, clientX: 820, clientY: 380 }));
    await rest();
  }
  return {
    frame_ms: Math.round((performance.now() - began) / frames),
    script_ms: Number(costs.sort((a, b) => a - b)[costs.length >> 1].toFixed(1)),
  };
}"""


def warehouse(path: Path) -> Path:
    random, labels = np.random.default_rng(0), ("box", "crate", "pallet", "chair", "barrel", "cart")
    sizes = random.uniform(0.3, 1.2, (5000, 3))
    with qsr.MapStore.create(path) as store:
        objects = [
            qsr.SceneObject(
                id=n + 1,
                label=labels[random.integers(len(labels))],
                center=(1.5 * (n % 100), 2 * (n // 100), size[2] / 2),
                size=size,
                room=f"bay {n % 100 // 25 + 1}",
            )
            for n, size in enumerate(sizes.tolist())
        ]
        store.commit(map(Add, objects), author="fusion")
    return path


def cpu_seconds() -> float:
    return sum(sum(child.cpu_times()[:4]) for child in psutil.Process().children(recursive=True))


def measure(browser: Browser, url: str) -> dict[str, float]:
    with browser.new_page(viewport={"width": 1280, "height": 760}) as page:
        page.add_init_script(TIMED_FRAMES)
        page.wait_for_timeout(8000)  # For the browser and the server to finish starting.
        before = cpu_seconds()
        page.goto(url, timeout=0)
        page.wait_for_selector("body[data-ready]", timeout=0)
        drawn = page.evaluate("new Promise((done) => nextFrame(() => done(performance.now())))")
        figures = {"usable_s": round(drawn / 1000, 2), "usable_cpu_s": round(cpu_seconds() - before, 2)}
        page.evaluate("costs.length = 0")
        page.wait_for_timeout(2000)
        figures["frames_at_rest"], before = page.evaluate("costs.length"), cpu_seconds()
        figures |= page.evaluate(ZOOMING, FRAMES)
        figures["frame_cpu_ms"] = round(1000 * (cpu_seconds() - before) / FRAMES)
        return figures | {"load": round(os.getloadavg()[0], 1)}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        path = sys.argv[1] if len(sys.argv) > 1 else warehouse(Path(folder) / "warehouse")
        command = [Path(sys.executable).with_name("qsr"), "serve", path, "--port", "0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                url = re.search(r"http://\S+", server.stdout.readline())[0]
                browser = playwright.chromium.launch(
                    executable_path=shutil.which("chromium"), args=["--enable-unsafe-swiftshader"]
                )
                for visit in ("first", "second"):  # Each with an empty cache; the first warms the server.
                    print(json.dumps({"visit": visit} | measure(browser, url)))
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
