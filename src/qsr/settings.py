"""All settings in one tree, for YAML files, flags and ROS parameters."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ConfigDict, ValidationError

from qsr.acting.settings import PROFILES, RobotSettings
from qsr.errors import InputError
from qsr.frames.settings import RecordingSettings
from qsr.grounding.settings import GroundingSettings
from qsr.mapping.settings import MappingSettings
from qsr.scene.yaml_files import read_yaml

if TYPE_CHECKING:
    from qsr.grounding.grounder import Grounder


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    recording: RecordingSettings = RecordingSettings()
    mapping: MappingSettings = MappingSettings()
    grounding: GroundingSettings = GroundingSettings()
    robot: RobotSettings = RobotSettings()

    def grounder(self) -> "Grounder":
        """One with this tree's vocabulary, models and LLM."""
        from qsr.grounding.grounder import Grounder
        from qsr.scene.vocabulary import load_vocabulary

        vocabulary = load_vocabulary(self.mapping.vocabulary)
        return Grounder(vocabulary, settings=self.grounding, models=self.mapping.models)


def flat_defaults() -> dict[str, Any]:
    """Every setting's default, by its dotted name."""
    return _flattened(Settings().model_dump(mode="json"))


def load_settings(file: str | Path | None = None, overrides: Mapping[str, Any] | None = None) -> Settings:
    """The defaults, then the robot's profile, then a YAML file, then `overrides` by dotted name."""
    known, tree = flat_defaults(), dict[str, Any]()
    given = {**(_read(Path(file).expanduser()) if file else {}), **(overrides or {})}
    for name, value in (_read(_profile(str(given.get("robot.profile", "generic")))) | given).items():
        if name not in known:
            raise InputError(f"there is no setting '{name}'; the settings are {', '.join(known)}")
        *groups, last = name.split(".")
        branch = tree
        for group in groups:
            branch = branch.setdefault(group, {})
        branch[last] = [value] if isinstance(known[name], list) and isinstance(value, str) else value
    try:
        return Settings.model_validate(tree)
    except ValidationError as error:
        problem = error.errors()[0]
        name = ".".join(part for part in problem["loc"] if isinstance(part, str))
        raise InputError(f"the setting {name} cannot be {problem['input']!r:.60}: {problem['msg']}") from None


def _read(path: Path) -> dict[str, Any]:
    return {name: value for name, value in _flattened(read_yaml(path)).items() if value is not None}


def _profile(name: str) -> Path:
    profiles = {path.stem: path for path in sorted(PROFILES.glob("*.yaml"))}
    if name.casefold() not in profiles and not Path(name).expanduser().is_file():
        raise InputError(f"there is no robot {name!r:.60}; choose {', '.join(profiles)}, or give a YAML file")
    return profiles.get(name.casefold()) or Path(name).expanduser()


def _flattened(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat = {}
    for name, value in tree.items():
        nested = isinstance(value, dict) and prefix.count(".") < 2
        flat.update(_flattened(value, f"{prefix}{name}.") if nested else {f"{prefix}{name}": value})
    return flat
