"""A real Dask scheduler and workers, each a process on loopback."""

import os
import subprocess
from contextlib import ExitStack, contextmanager

from distributed import Client

from cli.processes import free_port, python_module

_LOOPBACK_ONLY = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


class Cluster:
    def __init__(self, folder, stack):
        self._folder, self._stack, self.workers = folder, stack, {}
        port = free_port("127.0.0.1", 0)
        self.address = f"tcp://127.0.0.1:{port}"
        self.scheduler = self._start("dask_scheduler", "--port", port)
        self.client = stack.enter_context(Client(self.address, timeout=60, set_as_default=False))

    def add_workers(self, count, **variables):
        options = (self.address, "--no-nanny", "--nthreads", 1, "--local-directory", self._folder)
        started = {each.pid: each for each in [self._start("dask_worker", *options, **variables) for _ in range(count)]}
        self.client.wait_for_workers(count, timeout=60)
        self.workers |= {address: started[pid] for address, pid in self.client.run(os.getpid).items()}

    def busy(self):
        return [self.workers[address] for address, tasks in self.client.processing().items() if tasks]

    def _start(self, command, *options, **variables):
        return self._stack.enter_context(
            python_module(
                f"distributed.cli.{command}",
                *options,
                *_LOOPBACK_ONLY,
                env=os.environ | variables,
                stderr=subprocess.DEVNULL,
            )
        )


@contextmanager
def running_cluster(folder):
    with ExitStack() as stack:
        yield Cluster(folder, stack)
