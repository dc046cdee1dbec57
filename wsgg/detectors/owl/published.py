"""The files that OWL-ViT is published as, from Hugging Face or in a user's folder."""

import functools
import logging
import pathlib

from wsgg.utils.errors import UserError

_log = logging.getLogger(__name__)
REPOSITORY, REVISION = "google/owlvit-base-patch32", "cbc355fb364588351c5d51c7f74465e8e7ec6f72"
WEIGHTS, DIGEST = "model.safetensors", "4dbe0399f0b7"  # how its SHA-256 starts
FILES = ("config.json", "vocab.json", "merges.txt", WEIGHTS)


@functools.cache
def download() -> pathlib.Path:
    """The folder of the pinned files, which the first use fetches into Hugging Face's cache."""
    import huggingface_hub as hub

    if not hub.try_to_load_from_cache(REPOSITORY, WEIGHTS, revision=REVISION):
        _log.info("Downloading %s (613 MB), this once", REPOSITORY)
    try:
        paths = [hub.hf_hub_download(REPOSITORY, name, revision=REVISION) for name in FILES]
    except Exception as error:  # The client raises its HTTP library's errors too.
        raise UserError(
            f"{REPOSITORY}: can't be downloaded; without a network, --detector can name a folder "
            f"with its files {', '.join(FILES)}: {error}"
        ) from error
    return pathlib.Path(paths[0]).parent


def checked(folder: pathlib.Path) -> pathlib.Path:
    """The folder, if it has all the files."""
    for name in FILES:
        if not (folder / name).is_file():
            raise UserError(f"{folder}: has no {name}; OWL-ViT needs {', '.join(FILES)}")
    return folder
