"""Finds Postgres's programs: the machine's own, else conda-forge's build, installed once."""

import asyncio
import os
import pwd
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock

from pipeline_defs.runtime.errors import PricetrailError
from pipeline_defs.runtime.logs import get_logger

log = get_logger(__name__)

OLDEST_VERSION = 14
_VERSION_TO_INSTALL = 17
_PROGRAMS = ("postgres", "initdb", "pg_ctl")
_USUAL_FOLDERS = (
    "usr/lib/postgresql/*/bin",  # Debian and Ubuntu
    "usr/pgsql-*/bin",  # Red Hat
    "opt/homebrew/opt/postgresql*/bin",
    "usr/local/opt/postgresql*/bin",
)


def find_binaries(home: Path, version: int | None, user: pwd.struct_passwd | None = None) -> Path:
    """The `bin` folder of a Postgres that `user` can run, of this major version if one is given."""
    for folder in _machine_folders():
        found = major_version(folder, user)
        if found and found >= OLDEST_VERSION and version in (None, found):
            return folder
    # The server's user cannot enter root's home, so root installs for the whole machine.
    folder = Path("/opt/pricetrail") if user else home
    try:
        return install_from_conda_forge("postgresql", version or _VERSION_TO_INSTALL, folder)
    except PricetrailError as error:
        raise PricetrailError(f"{error} Or set DATABASE_URL.") from error


def major_version(folder: Path, user: pwd.struct_passwd | None = None) -> int | None:
    if not all(os.access(folder / program, os.X_OK) for program in _PROGRAMS):
        return None
    try:
        answer = run_program([folder / "postgres", "--version"], user)
    except OSError:
        return None
    match = re.search(r"\(PostgreSQL\) (\d+)", answer.stdout)
    return int(match[1]) if match else None


def run_program(
    command: list[str | Path], user: pwd.struct_passwd | None, pass_fds: tuple[int, ...] = ()
) -> subprocess.CompletedProcess[str]:
    """Runs one of Postgres's programs, out of reach of Ctrl-C and without our environment."""
    return subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        cwd="/",
        env={"PATH": os.defpath, "LC_ALL": "C"},
        user=user.pw_uid if user else None,
        group=user.pw_gid if user else None,
        extra_groups=[] if user else None,
        pass_fds=pass_fds,
        start_new_session=True,
    )


def _machine_folders() -> Iterator[Path]:
    for program in ("pg_ctl", "postgres"):
        if on_path := shutil.which(program):
            yield Path(on_path).resolve().parent
    for pattern in _USUAL_FOLDERS:
        yield from sorted(Path("/").glob(pattern), reverse=True)
    if conda := os.environ.get("CONDA_PREFIX"):
        yield Path(conda) / "bin"


def install_from_conda_forge(package: str, version: int, folder: Path) -> Path:
    """Installs the package under `folder`, unless it is there, and gives its `bin` folder."""
    prefix = folder / f"{package}-{version}"
    finished = prefix / ".installed"
    prefix.mkdir(parents=True, exist_ok=True)
    with FileLock(prefix.with_suffix(".lock")):
        if not finished.exists():
            log.warning(f"installing {package} from conda-forge, once", folder=str(prefix))
            try:
                asyncio.run(_install(f"{package}={version}", prefix))
            except Exception as error:  # Rattler's errors share no base class.
                raise PricetrailError(
                    f"{package} {version} is not on this machine, and installing it from "
                    f"conda-forge failed ({error}). Install it with your package manager."
                ) from error
            finished.touch()
    return prefix / "bin"


async def _install(spec: str, prefix: Path) -> None:
    from rattler import VirtualPackage, install, solve  # Large, and needed once at most.

    records = await solve(["conda-forge"], [spec], virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=prefix, show_progress=False)
