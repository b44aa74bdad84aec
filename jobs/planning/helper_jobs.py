"""Small jobs that follow the arrays, such as the report, and the requests with which they try to fit a site."""

from dataclasses import dataclass

from ..schedulers.base import Limits
from ..schedulers.sites import Site
from ..work.base import Work


@dataclass(frozen=True)
class HelperJob:
    """One task that starts when the work in the queue has ended, however it ended.

    `Submission` keeps a place in the queue for each of its helper jobs, and only warns if the site refuses one.
    """

    work: Work
    advice: str  # What the user can do in its place: a whole sentence.
    minutes: int = 30
    megabytes: int = 4096

    def requests(self, site: Site, limits: Limits) -> list[Site]:
        """The cheapest first. A queue may have a minimum of anything, so the last is what the arrays asked for."""
        brief = site.changed(time=f"{min(site.minutes, self.minutes)}m")
        few_cores = brief.changed(cores=min(site.cores, limits.min_cores))
        small = [self._with_little_memory(each) for each in without_gpus_first(few_cores)]
        return _distinct([*small, *without_gpus_first(brief), site])

    def _with_little_memory(self, site: Site) -> Site:
        if not (site.memory_of_a_task and site.memory_bytes):
            return site
        return site.changed(memory=f"{min(site.memory_bytes // 2**20, self.megabytes)}M")


def without_gpus_first(site: Site) -> list[Site]:
    """Some partitions take no job without one."""
    return _distinct([site.without_gpus(), site])


def _distinct(sites: list[Site]) -> list[Site]:
    return [site for place, site in enumerate(sites) if site.model_dump() not in map(Site.model_dump, sites[:place])]
