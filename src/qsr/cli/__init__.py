"""The `qsr` command. Commands import the library when they run, so that `--help` is instant."""

import io
import logging
import sys

import typer

from qsr.cli import evaluate, field, field_asking, history, importing, models, objects, train
from qsr.cli.articulate import articulate
from qsr.cli.check import check
from qsr.cli.corrections import edit, relabel, teach
from qsr.cli.demo import demo
from qsr.cli.describe import describe
from qsr.cli.draw import draw
from qsr.cli.export import export
from qsr.cli.goal import goal
from qsr.cli.grasp import grasp
from qsr.cli.mapping import map_command
from qsr.cli.mcp import mcp
from qsr.cli.merging import merge
from qsr.cli.oval import OvalCommand, oval
from qsr.cli.plan import plan
from qsr.cli.query import query
from qsr.cli.rooms import rooms
from qsr.cli.scale import scale
from qsr.cli.serve import serve
from qsr.cli.simulate import simulate
from qsr.errors import QsrError

app = typer.Typer(
    help="Map objects from RGB-D recordings and ask about them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(demo)
app.command()(check)
app.command("map")(map_command)
app.command("objects")(objects.objects)
app.command("import")(importing.import_objects)
app.command()(query)
app.command()(goal)
app.command()(plan)
app.command()(grasp)
app.command()(serve)
app.command()(mcp)
app.command()(edit)
app.command()(teach)
app.command()(relabel)
app.command()(describe)
app.command()(rooms)
app.command()(articulate)
app.command()(history.log)
app.command()(history.diff)
app.command()(history.undo)
app.command()(merge)
app.command()(scale)
app.command()(draw)
app.command()(export)
app.command()(simulate)
app.command(cls=OvalCommand)(oval)
field.app.command()(field_asking.ask)
field.app.command()(field_asking.preview)
app.add_typer(field.app, name="field")
app.add_typer(models.app, name="models")
app.add_typer(train.app, name="train")
evaluate.app.command("scenelm")(train.evaluate_scenelm)
app.add_typer(evaluate.app, name="eval")


def _add_installed_commands() -> None:
    """Such as `go` from qsr_ros. Looking for them takes time, which our own commands do not spend."""
    own = {info.name or getattr(info.callback, "__name__", "") for info in app.registered_commands}
    if (own | {group.name for group in app.registered_groups}).isdisjoint(sys.argv[1:2]):
        from importlib.metadata import entry_points

        for entry in entry_points(group="qsr.commands"):
            app.command(entry.name)(entry.load())


def main() -> None:
    logging.basicConfig(format="%(message)s", level=logging.WARNING)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A robot's locale is often plain ASCII.
    try:
        _add_installed_commands()
        app()
    except (QsrError, OSError) as error:
        print(f"qsr: {error}", file=sys.stderr)
        sys.exit(1)
