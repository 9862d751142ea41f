"""Where the trainer keeps work that it can reuse. Deleting the folder costs only time."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    folder = Path(os.environ.get("FIRSTSIGHT_CACHE") or user_cache_path("firstsight"))
    folder.mkdir(parents=True, exist_ok=True)
    return folder
