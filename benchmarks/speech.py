"""How often a spoken question gets the typed one's answer, on a simulated home's truth.

python benchmarks/speech.py [--tuning] [--piper VOICE.onnx ...] [--model NAME] [--threads N]

The voices are espeak-ng's, or with --piper those of the `piper-tts` package, in turn.
"""

import argparse
import io
import statistics
import subprocess
import time
import wave
from functools import partial

import qsr
from qsr.grounding.spoken import Listener
from qsr.models.settings import ModelSettings
from qsr.sim.home import make_home
from qsr.sim.materials import COLORS

TUNING = """Where is the bed? | Find the toilet | the ball in the bedroom | How many lamps are there?
Go to the stove | the vase on the table | What is on the coffee table? | Is there a bicycle? | the bathtub
Take me to the dresser | the clock in the office | the bowl | Which room is the sink in?
the plant near the sofa | I want to wash my hands | the picture above the bed"""
QUESTIONS = """Where is the refrigerator? | Where is the couch? | Find the microwave | Go to the desk
Take me to the kitchen counter | Show me the laptop | the cushion | the TV | a nightstand | the bookshelf
the mug in the kitchen | the lamp in the living room | the chair in the bedroom | the plant in the office
the trash can in the bathroom | the book on the coffee table | the mug on the desk | the bottle on the table
the chair next to the desk | the lamp closest to the bed | the picture nearest to the sofa
the trash can near the refrigerator | the biggest plant | the smallest book | the green sofa | the red mug
How many chairs are there? | How many books are in the bedroom? | What is on the desk?
What is next to the stove? | What is in the bathroom? | Which room is the armchair in?
Is there a clock in the kitchen? | Is there a piano? | Where is the washing machine? | Where are the pictures?
Where did I leave my laptop? | I need somewhere to sit | Something to drink from
Can you find the TV stand?"""


def espeak(voice, text):
    return subprocess.run(
        ["espeak-ng", "-v", voice, "--stdout", text], capture_output=True, check=True
    ).stdout


def piper(voice, text):
    with wave.open(file := io.BytesIO(), "wb") as writer:
        voice.synthesize_wav(text, writer)
    return file.getvalue()


def voices(piper_files):
    if not piper_files:
        return [partial(espeak, name) for name in ("en-us", "en-gb")]
    from piper import PiperVoice

    return [partial(piper, PiperVoice.load(file)) for file in piper_files]


def true_map(seed):
    objects = []
    for item in make_home(seed, 5).truth()["objects"]:
        color = [round(255 * level) for level in COLORS.get(item["color_name"], ())] or None
        objects.append(
            {name: item[name] for name in ("id", "label", "center", "size", "room")} | {"color": color}
        )
    return qsr.SceneMap.from_objects(objects)


def gist(answer):
    return answer.status, [match.id for match in answer.matches]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true", help="other questions, in another home")
    parser.add_argument("--piper", nargs="+", metavar="VOICE")
    parser.add_argument("--model", default=ModelSettings().speech)
    parser.add_argument("--threads", type=int, default=0)
    options = parser.parse_args()
    seed, texts = (0, TUNING) if options.tuning else (7, QUESTIONS)
    questions = [text.strip() for text in texts.replace("\n", "|").split("|")]
    scene = true_map(seed)
    grounder = qsr.Grounder(models=ModelSettings(speech=options.model, threads=options.threads))
    listener, speakers = Listener(grounder), voices(options.piper)
    agreed, answerable, seconds = [], [], []
    for number, text in enumerate(questions):
        audio, typed = speakers[number % len(speakers)](text), grounder.ask(scene, text)
        start = time.perf_counter()
        spoken = listener.ask(scene, audio)
        seconds.append(time.perf_counter() - start)
        agreed.append(bool(spoken.heard) and gist(spoken.answer) == gist(typed))
        answerable.append(bool(typed.matches))
        print(f"{'same ' if agreed[-1] else 'OTHER'} {typed.status:10}{text:40}{spoken.heard}", flush=True)
    print(f"{sum(agreed)} of {len(questions)} got the same status and matches")
    print(f"{sum(answerable)} typed ones have matches; median {statistics.median(seconds):.1f} s a question")


if __name__ == "__main__":
    main()
