"""How frames become a map."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from qsr.models.llm_settings import LlmSettings
from qsr.models.settings import ModelSettings

DEFAULT_VLM = "HuggingFaceTB/SmolVLM-500M-Instruct"


class CaptionSettings(LlmSettings):
    """The mapper node captions objects only if `model` or `llm_url` is set. An endpoint comes first."""

    model: str = Field("", description="A vision-language model to run here: hub name or folder.")
    llm_timeout: float = Field(60.0, gt=0, le=3600, description="Seconds that one caption may take.")


class MappingSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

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
    vocabulary: tuple[Path, ...] = Field((), description="CSV files of your own names; the map keeps them.")
    models: ModelSettings = ModelSettings()
    captions: CaptionSettings = CaptionSettings()
