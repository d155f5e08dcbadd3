"""How pictures are annotated."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from qsr.frames.settings import RecordingSettings
from qsr.mapping.settings import MappingSettings
from qsr.models.llm_settings import VlmSettings

_HOW_NOT_WHAT = {"device", "threads", "cache", "sentences"}


class OvalSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    side: int = Field(768, ge=64, le=4096, description="A stored picture's longest side, at most.")
    teacher: Literal["fusion", "truth"] = Field("fusion", description="What knows a recording's objects.")
    keyframe_distance: float = Field(0.5, ge=0, description="Metres between a recording's pictures.")
    keyframe_turn: float = Field(30.0, ge=0, le=180, description="Or degrees.")
    proposer: Literal["sparse", "dense"] = Field("sparse", description="What finds a photo's objects.")
    segmenter: str = Field("facebook/sam-vit-base", description="The SAM model: hub name or folder.")
    most_objects: int = Field(12, ge=1, le=100, description="Proposals kept for one photo, largest first.")
    describer: Literal["color", "vlm"] = Field("color", description="What describes a photo's objects.")
    judge: bool = Field(True, description="Whether the vision-language model checks each of them.")
    recording: RecordingSettings = RecordingSettings()
    mapping: MappingSettings = MappingSettings()
    """For the fusion teacher; photos use its models, its vocabulary and its `captions` model."""

    @property
    def vlm(self) -> VlmSettings:
        return self.mapping.captions

    def decisive(self) -> dict[str, Any]:
        """Those that annotations depend on. Where and how fast a model runs is not among them."""
        mapping = self.mapping.model_dump(mode="json", exclude={"updater", "captions", "scenelm"})
        models = {name: value for name, value in mapping.pop("models").items() if name not in _HOW_NOT_WHAT}
        own = self.model_dump(mode="json", exclude={"recording", "mapping"})
        return own | {"vlm": self.vlm.name} | self.recording.model_dump(mode="json") | mapping | models
