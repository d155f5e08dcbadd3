"""Where an LLM is. Apart from the client, so that settings load without an HTTP library."""

import re
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, field_validator

from qsr.errors import InputError

DEFAULT_VLM = "HuggingFaceTB/SmolVLM-500M-Instruct"


class LlmSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    llm_url: str = Field("", description="An OpenAI-compatible endpoint; empty for none.")
    llm_model: str = Field("", description="The model's name; a server with only one may not need it.")
    llm_timeout: float = Field(10.0, gt=0, le=3600, description="Seconds that a reply may take in all.")
    # Not OPENAI_API_KEY, which would then go unasked to whichever endpoint is set.
    llm_key_variable: str = Field("QSR_LLM_API_KEY", description="The environment variable with the key.")

    # These raise InputError because pydantic's own errors quote the value, which may hold a secret.
    @field_validator("llm_url")
    @classmethod
    def _http_url(cls, url: str) -> str:
        try:
            parts = urlsplit(url)
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if url and not valid:
            raise InputError("the LLM's URL should be of the form http://localhost:8080/v1")
        if url and "@" in parts.netloc:
            raise InputError("the LLM's URL cannot hold a password: put the key in QSR_LLM_API_KEY")
        return url

    @field_validator("llm_key_variable")
    @classmethod
    def _variable_name(cls, name: str) -> str:
        if not re.fullmatch(r"\w*", name):
            raise InputError("llm_key_variable takes the name of an environment variable, not the key")
        return name


class VlmSettings(LlmSettings):
    """An endpoint comes before `model`."""

    model: str = Field("", description="A vision-language model to run here: hub name or folder.")
    llm_timeout: float = Field(120.0, gt=0, le=3600, description="Seconds that one picture may take.")

    @property
    def name(self) -> str:
        return (self.llm_model or "an endpoint") if self.llm_url else self.model or DEFAULT_VLM
