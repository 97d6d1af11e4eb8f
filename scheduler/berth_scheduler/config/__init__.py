"""The profiles that a scheduler serves: the default ones, or those of a configuration file."""

from pathlib import Path

from berth_scheduler import classic
from berth_scheduler.config.rules import completed
from berth_scheduler.config_files import ConfigFiles
from berth_scheduler.framework.profile import Profile
from berth_scheduler.plugins import DEFAULT_PROFILE, ON_KUBERNETES
from berth_scheduler.shipped import SHIPPED


def load(path: Path | None) -> list[Profile]:
    """The file's profiles in its order, then those that ship. Raises Invalid, naming file, line and entry."""
    return profiles_of(ConfigFiles.open(path) if path else ConfigFiles())


def load_for_kubernetes(path: Path | None) -> list[Profile]:
    """`berth`, and those that the file names. Any other name may be another scheduler's."""
    if not path:
        return [ON_KUBERNETES]
    from berth_scheduler.config import document

    files = ConfigFiles.open(path)
    return document.read(files, files.path or path, on_kubernetes=True)


def profiles_of(files: ConfigFiles) -> list[Profile]:
    """Afterwards `files` holds every file that was needed."""
    if not files.path:
        return [DEFAULT_PROFILE, completed(classic.profile()), *SHIPPED.values()]
    # Building the schema takes a tenth of a second, which most runs need not spend.
    from berth_scheduler.config import document

    return document.read(files, files.path)
