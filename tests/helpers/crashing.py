"""`python -m tests.crashing N ARGUMENTS...` is the command, killed with SIGKILL at its Nth point.

A point is just before or after a change to the lake, a statement that writes, or a commit, Dagster's own included.
With N = 0 the command runs to its end, and the last line of standard error is how many points there were.
"""

import atexit
import os
import signal
import sys
from contextlib import contextmanager
from itertools import count

from sqlalchemy import Engine, event

from cli.main import main
from suggestry.storage.objects import Folder, Objects

points = count(1)
create, delete = Folder.create, Objects.delete


def point(*_):
    if next(points) == int(sys.argv[1]):
        os.kill(os.getpid(), signal.SIGKILL)


@contextmanager
def create_between_points(objects, key):
    with create(objects, key) as file:
        point()
        yield file
    point()


def after_statement(db, cursor, statement, *_):
    if statement.lstrip().startswith(("INSERT", "UPDATE", "DELETE", "BEGIN IMMEDIATE")):
        point()


if __name__ == "__main__":
    Folder.create, Objects.delete = create_between_points, lambda *arguments: point(delete(*arguments))
    event.listen(Engine, "after_cursor_execute", after_statement)
    event.listen(Engine, "commit", point)
    atexit.register(lambda: print(next(points) - 1, file=sys.stderr))
    main(sys.argv[2:])
