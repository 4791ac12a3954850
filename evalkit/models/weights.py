"""Where the local model's files are, and where results are cached."""

import hashlib
import os
from functools import cache
from pathlib import Path

import platformdirs

MODEL = "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7"
REVISION = "b5113eb38ab63efdd7f280f8c144ea8b13f978ce"
ADAPTER = Path(__file__).with_name("checker.safetensors")
FILES = ["config.json", "tokenizer.json", "model.safetensors"]


def cache_folder() -> Path:
    """The folder for cached results: EVALKIT_CACHE, or the user's cache folder."""
    return Path(os.environ.get("EVALKIT_CACHE") or platformdirs.user_cache_dir("evalkit"))


def model_folder() -> Path:
    """The folder that EVALKIT_MODEL names, or else the hub's copy, downloaded on first use."""
    if named := os.environ.get("EVALKIT_MODEL"):
        folder = Path(named).expanduser()
        if absent := [name for name in FILES if not (folder / name).is_file()]:
            raise FileNotFoundError(
                f"EVALKIT_MODEL names {named}, which lacks {absent}. Get them from {MODEL}."
            )
        return folder
    from huggingface_hub import hf_hub_download

    try:  # with a pinned revision, a file that is already there needs no request
        paths = [hf_hub_download(MODEL, name, revision=REVISION) for name in FILES]
    except Exception as error:  # the hub client raises many kinds, all with the same remedy
        raise OSError(
            f"Could not download the local model {MODEL} (548 MB): {type(error).__name__}. "
            "To use a mirror, set HF_ENDPOINT to its address before starting Python. To use a folder, "
            f"put {', '.join(FILES)} from that model in it and set EVALKIT_MODEL to its path."
        ) from error
    return Path(paths[0]).parent


def model_name() -> str:
    """The model as signatures name it."""
    return _folder_name(model_folder()) if os.environ.get("EVALKIT_MODEL") else f"mdeberta@{REVISION[:7]}"


def checker_name(adapter: Path = ADAPTER) -> str:
    """The model with the fact checker's adapter, as signatures name it."""
    return f"{model_name()}+{file_hash(adapter)}"


@cache
def _folder_name(folder: Path) -> str:
    return f"folder@{file_hash(folder / 'model.safetensors')}"


def file_hash(path: Path) -> str:
    """The start of a file's SHA-256, for signatures."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:7]
