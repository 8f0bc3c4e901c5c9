"""Saves a stream, so that a failure leaves the file as it was."""

import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import IO
from uuid import uuid4

from pipeline_defs.errors import InputError, PricetrailError


def save(chunks: Iterable[bytes], path: Path) -> None:
    try:
        if path.exists() and not path.is_file():
            # A pipe or a device cannot be replaced, and has nothing to lose.
            with _open(path, "wb", shown=path) as out:
                out.writelines(chunks)
        else:
            _replace(chunks, path)
    except OSError as error:
        raise PricetrailError(f"{path} could not be written: {error.strerror}.") from error


def _replace(chunks: Iterable[bytes], path: Path) -> None:
    target = path.resolve()
    draft = target.with_name(f".pricetrail-{uuid4().hex}.part")
    out = _open(draft, "xb", shown=path)
    try:
        with out:
            if target.exists():
                shutil.copymode(target, draft)
            out.writelines(chunks)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _open(path: Path, mode: str, shown: Path) -> IO[bytes]:
    try:
        return path.open(mode)
    except OSError as error:
        raise InputError(
            f"{shown} cannot be written: {error.strerror}. "
            "Give --output a file in a folder that exists, and that you may write to."
        ) from error
