import json
import os
import secrets
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace
from unittest.mock import patch

import boto3
import pytest
from hypothesis import settings

from suggestry.data.synthetic.site import generate_site
from tests.helpers.postgres import postgres_server
from tests.helpers.s3 import s3_server
from tests.helpers.site import Site

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture
def site(tmp_path):
    """A site with nothing in it."""
    return Site(tmp_path)


@pytest.fixture(scope="session")
def library():
    return generate_site(users=60, items=200, events=2500, days=5)


@pytest.fixture(scope="session")
def released_once(tmp_path_factory, library):
    site = Site(tmp_path_factory.mktemp("released"), history=True)
    for table, rows in vars(library).items():
        site.load(table, rows)
    site.release()
    return site


@pytest.fixture
def released(released_once, tmp_path):
    """A site with the library imported and one release live."""
    return released_once.copy(tmp_path)


@pytest.fixture(scope="session")
def waiting_once(tmp_path_factory, released_once, library):
    site = released_once.copy(tmp_path_factory.mktemp("waiting"), history=True)
    site.load("events", f"user_id,item_id\nnewcomer,{library.events['item_id'][0]}\n")
    site.run()
    return site


@pytest.fixture
def waiting(waiting_once, tmp_path):
    """As `released`, with a second candidate that awaits approval."""
    site = waiting_once.copy(tmp_path)
    site.first, site.second = site.live(), site.run()["candidate"]
    return site


@pytest.fixture(scope="session")
def postgres():
    with postgres_server() as server:
        yield server


@pytest.fixture(scope="module")
def s3():
    """Makes a bucket, and gives the URL of a prefix in it."""

    def new_lake():
        boto3.client("s3").create_bucket(Bucket=(bucket := f"site-{secrets.token_hex(4)}"))
        return f"s3://{bucket}/lake"

    with s3_server() as variables, patch.dict(os.environ, variables):
        yield new_lake


@pytest.fixture(params=["embedded", pytest.param("production", marks=pytest.mark.slow)])
def storage(request):
    """Makes the `[storage]` settings of a new site: none, and then S3 with PostgreSQL."""
    if request.param == "embedded":
        return lambda: ""
    s3, postgres = request.getfixturevalue("s3"), request.getfixturevalue("postgres")
    return lambda: f'[storage]\nlake = "{s3()}"\ndatabase = "{postgres.new_database()}"\n'


@pytest.fixture
def webhook():
    hook = SimpleNamespace(texts=[], bodies=[], calls=0, status=200)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body, status = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), hook.status
            if status == 200:
                hook.bodies.append(body)
                hook.texts.append(body.get("text"))
            hook.calls += 1
            self.send_response(status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        hook.setting = f'[notices]\nwebhook_url = "http://127.0.0.1:{server.server_port}/a-secret"\n'
        yield hook
        server.shutdown()
