"""Runs the services of docker-compose.yml as plain processes, with no container engine.

Each gets its own command, environment and health check from the file. Only addresses and folders
change: each host becomes 127.0.0.1, each port a free one, and each `/data` a folder of its own.
"""

import os
import pwd
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import yaml

from pipeline_defs.db.binaries import find_binaries, run_program
from testkit.processes import eventually, free_port, running

FILE = Path(__file__).parents[2] / "docker-compose.yml"
SERVICES = yaml.safe_load(FILE.read_text())["services"]


class Compose(ExitStack):
    def __init__(self, dotenv):
        super().__init__()
        self.dotenv = dotenv
        self.ports = {port: free_port() for port in ("5432", "6379", "3000", "8000")}
        self._user = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
        self._binaries = find_binaries(Path.cwd(), None, self._user)

    def local(self, text):
        text = re.sub(r"\$\{(\w+)[^}]*\}+", lambda found: self.dotenv[found[1]], text)
        text = re.sub(rf"(?<=[@/])({'|'.join(SERVICES)})(?=:\d)|0\.0\.0\.0", "127.0.0.1", text)
        return re.sub(rf"\b({'|'.join(self.ports)})\b", lambda port: str(self.ports[port[1]]), text)

    def start(self, service, name=None):
        name = name or service
        options = self._options(service, name)
        if service == "postgres":
            options = self._as_the_postgres_image(options)
        log = self.enter_context(Path(f"{name}.log").open("w"))  # noqa: SIM115
        command = map(self.local, SERVICES[service]["command"])
        return self.enter_context(running(command, stdout=log, stderr=log, **options))

    def wait_until_healthy(self, service, name=None):
        command = list(map(self.local, SERVICES[service]["healthcheck"]["test"][1:]))
        options = self._options(service, name or service)
        eventually(
            lambda: not subprocess.run(command, capture_output=True, **options).returncode,
            f"{name or service} is healthy",
        )

    def _options(self, service, name):
        folder = Path(name).absolute()
        folder.mkdir(exist_ok=True)
        from_file = self.dotenv if "env_file" in SERVICES[service] else {}
        variables = from_file | SERVICES[service].get("environment", {})
        variables = {key: self.local(value) for key, value in variables.items()}
        variables["PRICETRAIL_HOME"] = str(folder)
        variables["PRICETRAIL_BACKUP_DIR"] = str(folder.with_name("backups"))
        path = [str(Path(sys.executable).parent), str(self._binaries), os.environ["PATH"]]
        return {"cwd": folder, "env": os.environ | variables | {"PATH": os.pathsep.join(path)}}

    def _as_the_postgres_image(self, options):
        """The image's entry point makes the cluster, and a database named after its user."""
        variables, user = options["env"], self._user
        folder = Path(tempfile.mkdtemp())
        self.callback(shutil.rmtree, folder)
        (folder / "password").write_text(variables["POSTGRES_PASSWORD"])
        if user:
            os.chown(folder, user.pw_uid, user.pw_gid)
        data, name = folder / "data", variables["POSTGRES_USER"]
        initdb = [self._binaries / "initdb", data, "-U", name, "-E", "UTF8", "--no-sync"]
        initdb += ["--auth=scram-sha-256", f"--pwfile={folder / 'password'}"]
        run_program(initdb, user).check_returncode()
        with (data / "postgresql.conf").open("a") as config:
            config.write(
                f"port = {self.ports['5432']}\nunix_socket_directories = ''\nfsync = off\n"
            )
        options = {"cwd": "/", "env": variables | {"PGDATA": str(data)}}
        options |= {"user": user.pw_uid, "group": user.pw_gid} if user else {}
        create = {"input": f"CREATE DATABASE {name}", "text": True, "capture_output": True}
        subprocess.run(["postgres", "--single", "postgres"], check=True, **create, **options)
        return options
