"""The flags through which commands reach the settings."""

from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qsr.errors import InputError

if TYPE_CHECKING:
    from qsr.models.llm_settings import VlmSettings
    from qsr.settings import Settings


class Mode(str, Enum):
    program = "program"
    choose = "choose"


_LLM = "LLM (optional)"

SettingsFile = Annotated[Path | None, typer.Option("--settings", metavar="YAML", help="A settings file.")]
Assignments = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="One setting, such as mapping.max_range=4."),
]
VocabularyFiles = Annotated[
    list[Path] | None, typer.Option("--vocabulary", metavar="CSV", help="Names of your own; may be repeated.")
]
LlmUrl = Annotated[
    str | None, typer.Option(metavar="URL", help="An OpenAI-compatible endpoint.", rich_help_panel=_LLM)
]
LlmModel = Annotated[str | None, typer.Option(metavar="NAME", help="Its model.", rich_help_panel=_LLM)]
LlmMode = Annotated[
    Mode | None,
    typer.Option(help="It reads the question (the default), or picks the objects.", rich_help_panel=_LLM),
]


def vlm_assignments(section: str, model: str | None, llm_url: str | None, llm_model: str | None) -> list[str]:
    """The flags that choose a vision-language model, as `--set` would give them."""
    if model and llm_url:
        raise InputError("--model runs here; name the endpoint's model with --llm-model")
    flags = {"model": model, "llm_url": "" if model else llm_url, "llm_model": llm_model}
    return [f"{section}.{name}={value}" for name, value in flags.items() if value is not None]


def require_endpoint(chosen: "VlmSettings", llm_model: str | None) -> None:
    if llm_model and not chosen.llm_url:
        raise InputError("--llm-model needs --llm-url; a model to run here is --model")


def chosen_settings(
    file: Path | None, assignments: list[str] | None, vocabulary: list[Path] | None, **grounding: str | None
) -> "Settings":
    """The file, then `--set`, then the flags that were given; `grounding` holds those of that section."""
    from qsr.settings import load_settings

    overrides: dict[str, object] = {}
    for assignment in assignments or ():
        name, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"--set takes NAME=VALUE, such as mapping.max_range=4, not {assignment!r}")
        overrides[name.strip()] = value.strip()
    overrides |= {"mapping.vocabulary": vocabulary} if vocabulary else {}
    for name, flag in grounding.items():
        if flag is not None:
            overrides[f"grounding.{name}"] = flag.value if isinstance(flag, Enum) else flag
    settings = load_settings(file, overrides)
    if not settings.grounding.llm_url and (grounding.get("llm_model") or grounding.get("llm_mode")):
        raise InputError("--llm-model and --llm-mode need --llm-url")
    return settings
