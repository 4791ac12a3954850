"""A trial's folder: its manifest, its frozen files, their checksums, and its lock."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from evalkit.models.prompts import Prompt, sha256
from evalkit.tables.read import PathLike
from evalkit.tables.write import to_json, write_bytes

FORMAT = 1
MANIFEST, LEDGER, SUMS, RULES = "trial.json", "ledger.jsonl", "SHA256SUMS", "redaction.json"
Manifest = dict[str, Any]


def json_bytes(value: Any) -> bytes:
    """Indented JSON, for files that people read."""
    return (json.dumps(json.loads(to_json(value)), ensure_ascii=False, indent=1) + "\n").encode(
        errors="replace"
    )


def read_versioned(path: Path, what: str) -> dict[str, Any]:
    """A JSON file that this package wrote."""
    if not path.is_file():
        raise FileNotFoundError(f"There is no {what} at {str(path)!r} (looked from {Path.cwd()}).")
    try:
        content = json.loads(path.read_bytes())
        version = content["format"]
    except (ValueError, KeyError, TypeError, RecursionError):
        raise ValueError(f"{path.name} is damaged, or is not a {what}. Restore it from a copy.") from None
    if version != FORMAT:
        raise ValueError(
            f"{path.name} has format {version!r}, and this evalkit reads {FORMAT}. Upgrade evalkit."
        )
    return content


def manifest(folder: PathLike) -> Manifest:
    """What was frozen: date, application commit, prompt, models and their parameters, and documents."""
    return read_versioned(Path(folder).expanduser() / MANIFEST, "trial")


def _expected(frozen: Manifest) -> dict[str, str]:
    return frozen["files"] | {document["file"]: document["sha256"] for document in frozen["documents"]}


def _content(folder: Path, name: str) -> bytes | None:
    """A trial may come from someone else, so nothing outside its folder is read."""
    path = folder / name
    inside = ".." not in path.parts[len(folder.parts) :] and not Path(name).anchor and not path.is_symlink()
    return path.read_bytes() if inside and path.is_file() else None


def frozen_files(folder: Path, frozen: Manifest) -> dict[str, bytes]:
    """The frozen files by name, if they are all as they were."""
    files = {}
    for name, expected in _expected(frozen).items():
        if (content := _content(folder, name)) is None or sha256(content) != expected:
            raise ValueError(
                f"{name} in {folder.name} is {'missing' if content is None else 'not what was frozen'}, so the "
                "results cannot be tied to their input. Restore the file, or run the trial into a new folder."
            )
        files[name] = content
    return files


def frozen_prompt(frozen: Manifest, files: Mapping[str, bytes], step: str) -> Prompt:
    """A step's prompt, for reading its replies."""
    schema = files.get(f"{step}-schema.json")
    return Prompt(files[f"{step}-prompt.txt"].decode(), json.loads(schema) if schema else None)


def seal(folder: Path, frozen: Manifest, with_ledger: bool) -> None:
    """Write the file for `sha256sum -c`. The ledger is listed only between runs, as a run appends to it."""
    changing = [MANIFEST, *([LEDGER] if with_ledger and (folder / LEDGER).exists() else [])]
    sums = _expected(frozen) | {name: sha256((folder / name).read_bytes()) for name in changing}
    write_bytes(folder / SUMS, "".join(f"{sums[name]}  {name}\n" for name in sorted(sums)).encode(), True)


def listed_sums(folder: Path) -> dict[str, str]:
    """The checksum of each file that SHA256SUMS lists."""
    lines = (_content(folder, SUMS) or b"").decode(errors="replace").splitlines()
    return {line[66:]: line[:64] for line in lines if line.strip()}


def verify(folder: PathLike) -> pd.DataFrame:
    """One row per file of a trial: `status` is ok, changed, missing or not listed. Like `sha256sum -c`."""
    folder = Path(folder).expanduser()
    listed, rows = listed_sums(folder), []
    for name in sorted({*_expected(manifest(folder)), MANIFEST, LEDGER, *listed}):
        content = _content(folder, name)
        status = "missing" if content is None else "ok" if sha256(content) == listed.get(name) else "changed"
        rows.append((name, listed.get(name), status if name in listed else "not listed"))
    return pd.DataFrame(rows, columns=["file", "sha256", "status"])


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Two runs in one folder would each pay for the same calls. A killed run leaves no lock held."""
    from filelock import FileLock, Timeout

    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".run.lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise RuntimeError(
            f"Another run is writing to {folder.name}. Wait for it, or stop it first."
        ) from None
    try:
        yield
    finally:
        lock.release()
