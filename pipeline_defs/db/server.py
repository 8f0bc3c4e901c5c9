"""Starts and stops the private Postgres server, which is used when DATABASE_URL is not set."""

import hashlib
import os
import pwd
import re
import shlex
import shutil
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import psycopg
from filelock import FileLock
from psycopg import sql
from sqlalchemy import URL

from pipeline_defs.db.binaries import find_binaries, run_program
from pipeline_defs.runtime.errors import InputError, PricetrailError

_ROLE = "pricetrail"
_MAX_SOCKET_FOLDER_BYTES = 85  # A socket's whole path may have 103 bytes on macOS, 107 on Linux.
_WAIT_SECS = 60
_LIBPQ_VARIABLE = re.compile("PG[A-Z_]+")
# A new cluster takes 40 MiB, and each file of its write-ahead log 16 more.
_MIN_FREE_MIB = 64
_OTHER_CLIENTS = """
    SELECT FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()
"""


@dataclass(frozen=True)
class PrivateServer:
    """A server that listens on a unix socket only, in a folder that only its owner can enter."""

    home: Path

    @property
    def folder(self) -> Path:
        return self.home / "postgres"

    @property
    def _cluster(self) -> Path:
        """What the server's user owns. Under root that is not the owner of `folder`."""
        return self.folder / "cluster"

    @property
    def _sockets(self) -> Path:
        if len(bytes(self._cluster)) <= _MAX_SOCKET_FOLDER_BYTES:
            return self._cluster
        digest = hashlib.sha256(bytes(self.folder.resolve())).hexdigest()[:16]
        return Path("/tmp") / f"pricetrail-{digest}" / "sockets"

    def url(self, database: str) -> URL:
        return URL.create(
            "postgresql", username=_ROLE, database=database, query={"host": str(self._sockets)}
        )

    def ensure(self, database: str) -> URL:
        """Starts the server and creates the database, where either is missing."""
        if not self._accepts_connections(database):
            self._make_private(self.folder)
            with FileLock(self.folder / "lock"):
                self._start()
                self._create(database)
        return self.url(database)

    def stop(self) -> bool:
        """Whether there was a server to stop."""
        if not self.folder.exists():
            return False
        with FileLock(self.folder / "lock"):
            server = self.process()
            if server is None:
                return False
            server.send_signal(signal.SIGINT)  # Postgres's "fast" shutdown.
            deadline = time.monotonic() + _WAIT_SECS
            while self.process():
                if time.monotonic() > deadline:
                    raise PricetrailError(f"Postgres (process {server.pid}) did not stop in time.")
                time.sleep(0.05)
            return True

    def stop_if_unused(self) -> None:
        """Stops the server, unless another command or a person is connected to it."""
        if self.process() is None:
            return
        with suppress(psycopg.OperationalError), self._connect("postgres") as conn:
            # Connections that have just been closed take a moment to go.
            for _ in range(10):
                if not conn.execute(_OTHER_CLIENTS).rowcount:
                    self.stop()
                    return
                time.sleep(0.1)

    def process(self) -> psutil.Process | None:
        """The running server. The id in a file left by a crash may be another process's by now."""
        data = self._cluster / "data"
        try:
            process = psutil.Process(int((data / "postmaster.pid").read_text().split()[0]))
            if process.name() != "postgres" or process.status() == psutil.STATUS_ZOMBIE:
                return None
        except (OSError, ValueError, IndexError, psutil.Error):
            return None
        try:
            return process if data.samefile(process.cwd()) else None
        except psutil.AccessDenied:  # Root in a container may not look into other users' processes.
            return process if self._label in process.cmdline() else None
        except (OSError, psutil.Error):
            return None

    @property
    def _label(self) -> str:
        return f"cluster_name=pricetrail-{self._cluster.stat().st_ino}"

    def _connect(self, database: str) -> psycopg.Connection[tuple[object, ...]]:
        # They describe another server, yet libpq would apply them here, and in child processes.
        for name in [name for name in os.environ if _LIBPQ_VARIABLE.fullmatch(name)]:
            os.environ.pop(name, None)
        return psycopg.connect(
            host=str(self._sockets), user=_ROLE, dbname=database, autocommit=True
        )

    def _accepts_connections(self, database: str) -> bool:
        try:
            if self._sockets.parent.lstat().st_uid != os.geteuid():
                return False
            self._connect(database).close()
        except (OSError, psycopg.OperationalError):
            return False
        return True

    def _create(self, database: str) -> None:
        with self._connect("postgres") as conn:
            found = conn.execute("SELECT FROM pg_database WHERE datname = %s", [database])
            if not found.rowcount:
                conn.execute(sql.SQL("CREATE DATABASE {}").format(sql.Identifier(database)))

    def _start(self) -> None:
        # A server that is recovering or stopping, or a crashed one's children, need a moment.
        deadline = time.monotonic() + _WAIT_SECS
        while not self._accepts_connections("postgres"):
            problem = "it does not answer" if self.process() else self._launch()
            is_transient = self.process() or "shared memory block" in problem
            if problem and (not is_transient or time.monotonic() > deadline):
                raise self._failure(problem)
            time.sleep(0.2 if problem else 0)

    def _failure(self, problem: str) -> PricetrailError:
        """On a full disk the server cannot log its error, so the log's last one is stale."""
        if (free_mib := shutil.disk_usage(self.folder).free // 2**20) < _MIN_FREE_MIB:
            problem = f"the disk is full ({free_mib} MiB are free)"
        return PricetrailError(
            f"The private Postgres in {self.folder} did not start: {problem}. "
            "Fix that, or set DATABASE_URL."
        )

    def _launch(self) -> str:
        """Starts the server, and returns its error message if that failed."""
        user = server_user()
        self._make_private(self._sockets.parent)
        for folder in (self._cluster, self._sockets):
            folder.mkdir(mode=0o700, exist_ok=True)
            if user and folder.stat().st_uid != user.pw_uid:
                for path in (folder, *folder.rglob("*")):
                    os.chown(path, user.pw_uid, user.pw_gid, follow_symlinks=False)
        data = self._cluster / "data"
        version = int((data / "PG_VERSION").read_text()) if data.exists() else None
        binaries = find_binaries(self.home, version, user)
        if version is None:
            self._initialize(binaries, user)
        (data / "postmaster.pid").unlink(missing_ok=True)
        (self._sockets / ".s.PGSQL.5432.lock").unlink(missing_ok=True)
        with _access(self._cluster, user) as cluster, _access(self._sockets, user) as sockets:
            options = shlex.join(
                [
                    *("-k", f'"{sockets.path}"', "-h", "", "-c", self._label),
                    *("-c", "max_connections=300", "-c", "timezone=UTC"),
                ]
            )
            command: list[str | Path] = [binaries / "pg_ctl", "start", "--wait", "-o", options]
            command += ["-D", cluster.path / "data", "-l", cluster.path / "server.log"]
            started = run_program(command, user, cluster.fds + sockets.fds)
        if started.returncode == 0:
            return ""
        log = self._cluster / "server.log"
        lines = log.read_text(errors="replace").splitlines() if log.exists() else []
        return " ".join(lines[-3:]) or started.stderr.strip()

    def _initialize(self, binaries: Path, user: pwd.struct_passwd | None) -> None:
        # Built aside and then renamed, so that a kill leaves no half-made data folder.
        shutil.rmtree(self._cluster / "new", ignore_errors=True)
        locale = "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8"
        with _access(self._cluster, user) as cluster:
            command: list[str | Path] = [binaries / "initdb", "-D", cluster.path / "new"]
            command += ["-U", _ROLE, "--auth=trust", "--encoding=UTF8", f"--locale={locale}"]
            made = run_program(command, user, cluster.fds)
        if made.returncode:
            raise self._failure(made.stderr.strip())
        (self._cluster / "new").rename(self._cluster / "data")

    @staticmethod
    def _make_private(folder: Path) -> None:
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if folder.lstat().st_uid != os.geteuid():
                raise PermissionError(0, "it belongs to another user")
            folder.chmod(0o700)
        except OSError as error:
            raise InputError(
                f"{folder} cannot be used: {error.strerror}. "
                "Set PRICETRAIL_HOME to a folder of your own."
            ) from error


@dataclass(frozen=True)
class _Access:
    path: Path
    fds: tuple[int, ...] = ()


@contextmanager
def _access(folder: Path, user: pwd.struct_passwd | None) -> Iterator[_Access]:
    """A path to the folder for the server's user, who may not cross root's closed folders.

    An open descriptor leads straight in, so no parent's permissions need loosening.
    """
    if user is None:
        yield _Access(folder)
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield _Access(Path(f"/proc/self/fd/{descriptor}"), (descriptor,))
    finally:
        os.close(descriptor)


def server_user() -> pwd.struct_passwd | None:
    """Postgres refuses to run as root, so under root it runs as an unprivileged user."""
    if os.geteuid() != 0:
        return None
    if sys.platform != "linux":
        raise InputError("Run Pricetrail as an ordinary user, or set DATABASE_URL.")
    try:
        return pwd.getpwnam("postgres")
    except KeyError:
        return pwd.getpwnam("nobody")
