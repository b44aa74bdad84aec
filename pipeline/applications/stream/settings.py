"""`[applications.stream]`."""

from typing import ClassVar

from pydantic import Field

from ...config.settings import ApplicationSettings


class StreamSettings(ApplicationSettings):
    timesteps: int = Field(40, ge=2, le=10_000)
    population: int = Field(6, ge=2, le=10_000)
    generations: int = Field(2, ge=1, le=10_000)

    random_schedules: ClassVar[bool] = True
    in_time_order: ClassVar[bool] = True

    def usual_evaluations(self) -> int:
        return 3
