"""A PostgreSQL server of the tests' own, on loopback."""

import os
import secrets
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import psycopg

from cli.processes import free_port


class Server:
    def __init__(self, folder):
        self._data, self._port = folder / "data", free_port("127.0.0.1", 0)
        self._user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
        if self._user:
            shutil.chown(folder, self._user)
        self._run("initdb", "--auth=trust", "--username=suggestry", "--encoding=UTF8", "--no-locale", "--no-sync")

    def start(self):
        options = f"-p {self._port} -h 127.0.0.1 -k ''"
        self._run("pg_ctl", "start", "--wait", "--log", self._data / "log", "--options", options)

    def crash(self):
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    @contextmanager
    def stalled(self):
        """Every process of the server is stopped, so its sockets stay open and say nothing."""
        postmaster = psutil.Process(int((self._data / "postmaster.pid").read_text().split()[0]))
        postmaster.suspend()
        processes = postmaster.children()
        try:
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.suspend()
            yield
        finally:
            for process in (*processes, postmaster):
                with suppress(psutil.NoSuchProcess):
                    process.resume()

    def files_with(self, url, text):
        """Of one database's tables, indexes and catalogues."""
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute("CHECKPOINT")
            [(oid,)] = connection.execute("SELECT oid FROM pg_database WHERE datname = current_database()")
        return [path for path in (self._data / "base" / str(oid)).iterdir() if text.encode() in path.read_bytes()]

    def new_database(self):
        url, name = f"postgresql://suggestry:hunter2@127.0.0.1:{self._port}", f"site_{secrets.token_hex(4)}"
        with psycopg.connect(f"{url}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{url}/{name}"

    def _run(self, program, *arguments):
        debians = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{program}"))
        command = [debians[-1] if debians else program, "--pgdata", self._data, *arguments]
        subprocess.run(command, user=self._user, cwd="/", check=True, stdout=subprocess.DEVNULL)


@contextmanager
def postgres_server():
    with tempfile.TemporaryDirectory() as folder:
        server = Server(Path(folder))
        server.start()
        try:
            yield server
        finally:
            server.crash()
