"""How frames become a map."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from qsr.models.llm_settings import VlmSettings
from qsr.models.settings import ModelSettings


class SceneLmSettings(VlmSettings):
    veto: bool = Field(True, description="Whether depth may overrule the model's operations.")
    keyframe_distance: float = Field(
        0.5, gt=0, description="The model sees a frame after the camera has moved this many metres."
    )
    keyframe_turn: float = Field(30.0, gt=0, le=180, description="Or has turned this many degrees.")
    keyframe_seconds: float = Field(60.0, gt=0, description="Or has stood still for this long.")


class MappingSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    updater: Literal["fusion", "scenelm"] = Field(
        "fusion", description="What writes the map: geometry and small models, or a vision-language model."
    )
    max_range: float = Field(5.0, ge=0.5, le=20, description="Depth beyond this many metres is ignored.")
    new_coverage: float = Field(
        0.25, ge=0, le=1, description="A frame is mapped when this share of it is new to the last keyframe."
    )
    revisit_seconds: float = Field(
        2.0, gt=0, description="A frame is mapped after this long even if the camera stands still."
    )
    poses: Literal["auto", "drifting", "exact"] = Field(
        "auto",
        description="Whether poses are corrected by depth. `auto` does so in `odom` and `vision`, "
        "and in any other frame once it is seen to drift.",
    )
    keep_keyframes_mb: float = Field(
        0.0, ge=0, description="Megabytes of keyframe images that the map keeps, for `qsr field train MAP`."
    )
    vocabulary: tuple[Path, ...] = Field((), description="CSV files of your own names; the map keeps them.")
    models: ModelSettings = ModelSettings()
    captions: VlmSettings = VlmSettings()
    """The mapper node captions objects only if `model` or `llm_url` is set."""
    scenelm: SceneLmSettings = SceneLmSettings()
