"""How questions are answered."""

from typing import Literal

from pydantic import Field

from qsr.models.llm_settings import LlmSettings


class GroundingSettings(LlmSettings):
    """No LLM is asked unless `llm_url` is set."""

    llm_mode: Literal["program", "choose"] = Field(
        "program", description="Whether the LLM reads the question, or picks among retrieved objects."
    )
    visual_search: bool = Field(
        True, description="Whether pictures decide among candidates, for words that the text cannot check."
    )
