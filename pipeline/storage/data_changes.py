"""Why a pair's data is not what a folder's cells were run on, in words for the refusal to mix the two."""

from collections.abc import Mapping

from ..datasets.locate import split_reader_version
from ..experiment.problem import Prepared

_CORRECTIONS = (
    "An earlier version of onmar ran these cells, and it misread some tables, clips that were cut or have newer "
    "formats, images of 10 to 14 bits, and names that differ only in letter case. "
    "What has finished can still be reported, but new cells need another --out folder"
)


def data_change(before: Prepared, after: Prepared) -> str:
    fingerprints = f"(its fingerprint was {before.fingerprint[:12]} and is now {after.fingerprint[:12]})"
    files_before, version_before = split_reader_version(before.folder)
    files_after, version_after = split_reader_version(after.folder)
    if version_before >= version_after:
        return f"the data has changed {fingerprints}"
    if files_before == files_after:
        return f"the data is now read differently {fingerprints}. {_CORRECTIONS}"
    return f"the data has changed, or is now read differently {fingerprints}. {_CORRECTIONS}"


def advice_on(key: str, stored_settings: Mapping[str, object]) -> str:
    """For a setting that can differ from the stored one although the experiment file is the same."""
    if key != "inception_size" or key in stored_settings or "inception_v3" not in str(stored_settings.get("backbones")):
        return ""
    size = stored_settings["input_size"]
    return f". These cells gave inception_v3 {size} pixels; to add more like them, set inception_size = {size}"
