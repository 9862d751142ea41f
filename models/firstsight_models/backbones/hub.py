"""Fetching pretrained files from the Hugging Face Hub."""

from pathlib import Path

from huggingface_hub import hf_hub_download, try_to_load_from_cache

from firstsight.errors import UnavailableError


def download(repository: str, file: str) -> Path:
    """The file's place in the Hub's cache. A file that is there already costs no request."""
    if isinstance(cached := try_to_load_from_cache(repository, file), str):
        return Path(cached)
    try:
        return Path(hf_hub_download(repository, file))
    except Exception as error:  # The Hub's client lets its HTTP library's errors through.
        raise UnavailableError(
            f"Could not download {file} of {repository} from huggingface.co ({type(error).__name__}). "
            "Check the connection, or pass weights that you have with --weights FILE."
        ) from error
