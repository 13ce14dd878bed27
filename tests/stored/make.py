"""Store a small synthetic site and a backup of it, with what the version that made them says they hold.

Run it with the Python of the version whose formats are to be kept, from that version's checkout:

    PYTHONPATH=. .venv/bin/python path/to/make.py path/to/0005.tar.xz

So the imports here are those of the last released version, and may not be today's.
"""

import json
import os
import shutil
import sys
import tarfile
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import polars as pl
from suggestry.clients.links import Links
from suggestry.mail.ledger import unsubscribe
from suggestry.synthetic.site import generate_site

from resources.instance import open_instance
from suggestry.analytics.totals import keep_totals
from suggestry.privacy.requests import request_erasure
from suggestry.storage.schema import traces
from suggestry.storage.state import replace_row
from suggestry.stream.following import Follower
from tests.helpers.queries import plan_of, standard
from tests.helpers.service import in_process
from tests.helpers.site import Site

DAY = 86_400


def make(site):
    library = generate_site(users=60, items=200, events=2500, days=5)
    for table, rows in vars(library).items():
        site.load(table, rows)
    reader, *_, model = library.events["user_id"].value_counts().sort("count", "user_id")["user_id"]
    for name in ("erased-first", "erased-later", "erased-pending"):
        site.load("events", library.events.filter(user_id=model).with_columns(user_id=pl.lit(name)))
    first = site.release()
    site.load("events", f"user_id,item_id\nnewcomer,{library.events['item_id'][0]}\n")
    facts = {"reader": reader, "first": first, "live": site.release()}
    facts |= {"key": site.key("read"), "revoked_key": site.key("read")}
    site("keys", "revoke", facts["revoked_key"])
    facts["link"] = Links.of(site.home).to_portal(reader)
    site("erase", "erased-first")
    facts |= serve(site, reader)
    facts |= add_rule_and_experiment(site, facts["now"], library.users["user_id"][:8].to_list())
    with site.home.state.write() as db:
        unsubscribe(db, reader)
    # By a relative path, so that the archive can be unpacked anywhere.
    with patch("suggestry.backups.backup.replace_row", lambda db, table, path: replace_row(db, table, path="backup")):
        site("backup", "backup")
    site("erase", "erased-later")
    with Follower(site.home, plan_of(site.folder, standard()), {}, "taste") as run:
        run.catch_up()
        run.checkpoint()()
        facts["stream"] = run.summary()
    with site.home.state.write() as db:
        request_erasure(db, "erased-pending")
    return facts | {
        "imports": site("imports", "--json").json["imports"],
        "report": site("report", "--json", "--by", "day").json,
        "events": site("sql", "SELECT count(*) AS n FROM events WHERE user_id NOT LIKE 'erased%'", "--json").json,
        "list": site.lists().filter(user_id=reader)["item_id"].to_list(),
        "first_list": site.lists("--candidate", first).filter(user_id=reader)["item_id"].to_list(),
    }


def serve(site, reader):
    """The library's last two days, each with a click. Only totals are left of the first."""
    for day in range(2):
        with in_process(site) as service:
            service.now += (day - 2) * DAY
            listed = service.get(f"users/{reader}/recommendations")
            clicked = listed["recommendations"][0]["resource"]["id"]
            service.post(reader, [clicked], "click", trace_token=listed["trace_token"], event_id=f"click-{day}")
            service.post(reader, [clicked], "rate", rating=4 + day)
        if not day:
            keep_totals(site.home)
            with site.home.state.write() as db:
                db.execute(traces.delete())
    return {"trace_token": listed["trace_token"], "clicked": clicked, "now": service.now}


def add_rule_and_experiment(site, now, readers):
    """Both are for the client `trial`, so that other lists are as the release stored them."""
    with in_process(site) as service:
        service.now = now
        excluded = service.ids("popular", client="trial")[0]
        service.set("rules", "not-the-first", client="trial", action="exclude", where=f"item_id = '{excluded}'")
        variants = {"control": {"share": 0.5, "baseline": "most_read"}, "personal": {"share": 0.5}}
        service.set("experiments", "first-test", client="trial", variants=variants)
        variant_of = {each: service.get(f"users/{each}/recommendations", client="trial")["variant"] for each in readers}
    with in_process(site) as service:
        service.now = now
        controls = {"rules": service.get("rules")["rules"], "experiment": service.get("experiments/first-test")}
    return controls | {"excluded": excluded, "variant_of": variant_of}


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


if __name__ == "__main__":
    archive = Path(sys.argv[1]).resolve()
    os.environ["LOGNAME"] = "admin"
    with TemporaryDirectory() as folder, chdir(folder):
        site = Site(Path(folder))
        Path("facts.json").write_text(json.dumps(make(site)))
        site.home.state.database.purge()
        with open_instance(site.home):
            dagster_yaml = (site.path / "dagster" / "dagster.yaml").read_text()
        for name in ("dagster", "cache", "scratch"):
            shutil.rmtree(site.path / name, ignore_errors=True)
        (site.home.folder("dagster") / "dagster.yaml").write_text(dagster_yaml)
        with tarfile.open(archive, "w:xz", preset=9) as tar:
            for name in ("facts.json", "home", "backup"):
                tar.add(name, filter=anonymous)
