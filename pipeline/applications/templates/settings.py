"""`[applications.templates]`."""

from typing import Annotated

from pydantic import Field

from ...config.settings import ApplicationSettings, left_out_at
from ...config.tomlfile import one_of


class TemplatesSettings(ApplicationSettings):
    timesteps: int = Field(12, ge=1, le=10_000)
    population: int = Field(12, ge=2, le=10_000)
    generations: int = Field(4, ge=1, le=10_000)
    depth: int = Field(2, ge=0, le=8)
    fit_seconds: float = Field(1, gt=0, le=86_400)
    models: Annotated[str, one_of("models", ("paper", "modern"))] = left_out_at("paper")
    preparation: Annotated[str, one_of("preparation", ("basic", "full"))] = left_out_at("basic")

    def kind_of_space(self) -> str:
        return "" if self.models == "paper" else self.models
