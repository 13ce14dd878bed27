"""The tables of the state database. A change here needs a revision in `migrations/versions/`.

PostgreSQL's B-trees refuse a long id. So an index on an id is a hash there, and a primary key that holds one is an
exclusion constraint over a hash, which `ON CONFLICT` can only be told to `DO NOTHING` about.
"""

from datetime import UTC, datetime

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Dialect,
    Float,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    false,
    text,
)
from sqlalchemy.types import TypeDecorator


class UtcTime(TypeDecorator[datetime]):
    """SQLite forgets a time's zone."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value.replace(tzinfo=value.tzinfo or UTC) if value else None


def _time_of_insert() -> Column[datetime]:
    return Column("at", UtcTime, nullable=False, default=lambda: datetime.now(UTC))


_LONG_ID = BigInteger().with_variant(Integer, "sqlite")  # Whose INTEGER has 64 bits, and alone can be the row's id.

metadata = MetaData()

imports = Table(
    "imports",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("table", Text, nullable=False),
    Column("files", JSON, nullable=False),
    Column("rows", Integer, nullable=False),
    Column("replaces", Boolean, nullable=False),
    Column("posted", Boolean, nullable=False),
    Column("log_offset", BigInteger, nullable=False),
    Column("undone", Boolean, nullable=False, default=False),
    _time_of_insert(),
    Column("waits", Boolean, nullable=False, server_default=false()),
)
batches = Table(
    "batches",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("import_id", ForeignKey("imports.id"), nullable=False),
    Column("partition", Text, nullable=False),
    Column("stored", JSON, nullable=False),
)
records = Table(
    "records",
    metadata,
    Column("asset", Text, primary_key=True),
    Column("partition", Text, primary_key=True),
    Column("record", JSON, nullable=False),
)
manifests = Table(
    "manifests",
    metadata,
    Column("id", Text, primary_key=True),
    Column("manifest", JSON, nullable=False),
    _time_of_insert(),
)
verdicts = Table(
    "verdicts",
    metadata,
    Column("key", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("verdict", JSON, nullable=False),
    _time_of_insert(),
)
decisions = Table(
    "decisions",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("candidate", Text, nullable=False),
    Column("approved", Boolean, nullable=False),
    Column("compared_with", Text),
    Column("waived", JSON, nullable=False),
    Column("who", Text, nullable=False),
    Column("why", Text, nullable=False),
    _time_of_insert(),
)
# Each publish and rollback. The last row is the live pointer.
switches = Table(
    "switches",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("release", Text, nullable=False),
    Column("decision_id", ForeignKey("decisions.id"), unique=True),
    Column("verdicts", JSON, nullable=False),
    Column("withdraws", Text),
    Column("who", Text, nullable=False),
    Column("why", Text, nullable=False),
    _time_of_insert(),
)
notifications = Table(
    "notifications",
    metadata,
    Column("user_id", Text, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("target", Text, primary_key=True),
    Column("moment", Float, nullable=False),
    Column("actors", Integer, nullable=False),
    Column("people", JSON, nullable=False),
    Column("delivered", Boolean, nullable=False),
    Column("offset", BigInteger, nullable=False),
    Index("notifications_by_delivery", "delivered"),
    Index("notifications_by_user", "user_id", postgresql_using="hash"),
)
progress = Table(
    "progress", metadata, Column("name", Text, primary_key=True), Column("offset", BigInteger, nullable=False)
)
notices = Table("notices", metadata, Column("key", Text, primary_key=True), _time_of_insert())
api_keys = Table(
    "api_keys",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("digest", Text, nullable=False, unique=True),
    Column("scope", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("revoked", Boolean, nullable=False, default=False),
    Column("origins", Text),  # Of a browser's key, separated by spaces.
    Column("client", Text),  # The client, or the family of clients, that an editor's key is held to.
    _time_of_insert(),
)
signing_secrets = Table(
    "signing_secrets",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("secret", LargeBinary, nullable=False),
    _time_of_insert(),
)
# Each reader's last digest. The row is written before it is sent, and `confirmed` once the mail server has taken it.
digests = Table(
    "digests",
    metadata,
    Column("user_id", Text, primary_key=True),
    Column("confirmed", Boolean, nullable=False),
    Column("item_ids", JSON),  # Of this digest and every earlier one.
    _time_of_insert(),
)
unsubscribed = Table("unsubscribed", metadata, Column("user_id", Text, primary_key=True), _time_of_insert())
# A reader whose mail server has refused them for good, with a hash of the address, so that a new one is tried.
bounces = Table(
    "bounces",
    metadata,
    Column("user_id", Text, primary_key=True),
    Column("address_hash", Text, nullable=False),
    _time_of_insert(),
)

# How often a reader's links have been revoked. A link holds only while it names the current count.
link_revocations = Table(
    "link_revocations",
    metadata,
    Column("user_id", Text, primary_key=True),
    Column("count", Integer, nullable=False),
    _time_of_insert(),
)
BY_READER = (digests, unsubscribed, bounces, link_revocations)
"""The tables with one row for a reader. An erasure deletes it, and a restore leaves it standing."""

# Browser sessions that have been signed out of, until their cookies expire (in epoch seconds).
ended_sessions = Table(
    "ended_sessions", metadata, Column("id", Text, primary_key=True), Column("expires", BigInteger, nullable=False)
)

# Every acknowledged write, numbered in commit order. `received` is in epoch microseconds.
log = Table(
    "log",
    metadata,
    Column("id", _LONG_ID, primary_key=True),
    Column("identity", LargeBinary, unique=True),
    Column("received", BigInteger, nullable=False),
    Column("entry", LargeBinary, nullable=False),
    sqlite_autoincrement=True,
)
builds = Table(
    "builds",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("log_offset", BigInteger, nullable=False),
    Column("outcome", Text),
    _time_of_insert(),
)
_IN_EXPERIMENT = text("experiment IS NOT NULL")
# Each served list. The id is its token, which starts with the second at which it was served.
traces = Table(
    "traces",
    metadata,
    Column("id", _LONG_ID, primary_key=True, autoincrement=False),
    Column("user_id", Text),
    Column("client", Text),
    Column("device", Text),
    Column("route", Text, nullable=False),
    Column("release", Text, nullable=False),
    Column("fallback", Boolean, nullable=False),
    Column("first_rank", Integer, nullable=False),
    Column("served", Text, nullable=False),
    Column("variant", Text),
    Column("experiment", Integer),
    Index("traces_by_experiment", "experiment", "id", sqlite_where=_IN_EXPERIMENT, postgresql_where=_IN_EXPERIMENT),
    Index("traces_by_user", "user_id", postgresql_using="hash"),
)
# Runs of traces that have expired, compressed and without their readers, until the daily totals have them.
expired_traces = Table(
    "expired_traces",
    metadata,
    Column("first_id", BigInteger, primary_key=True, autoincrement=False),
    Column("last_id", BigInteger, nullable=False),
    Column("packed", LargeBinary, nullable=False),
)
ERASED_READER = 0
_TIMED = text("at > 0")
# The feedback on served items, for as long as their traces last. `reader` is a hash of the user's id, or ERASED_READER.
# `item_code` is a hash of the item's id. Where that id has been erased, it is the item's position, negated.
feedback = Table(
    "feedback",
    metadata,
    Column("trace_id", BigInteger, primary_key=True),
    Column("item_code", BigInteger, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("reader", BigInteger, primary_key=True),
    Column("at", BigInteger, primary_key=True),
    Index("feedback_by_reader", "reader", sqlite_where=_TIMED, postgresql_where=_TIMED),
    sqlite_with_rowid=False,
)
# The first sign-in of each account on each device, by the same hashes, so that a goal finds its reader's clicks.
sign_ins = Table(
    "sign_ins",
    metadata,
    Column("account", BigInteger, primary_key=True),
    Column("device", BigInteger, primary_key=True),
    Column("at", BigInteger, nullable=False),
    Index("sign_ins_by_device", "device"),
    sqlite_with_rowid=False,
)

# `mark` is a digest: see `eventlog.tombstones`. `user_id` is there only until the user is out of every file.
erasures = Table(
    "erasures", metadata, Column("mark", Text, primary_key=True), Column("user_id", Text), _time_of_insert()
)
erasure_keys = Table("erasure_keys", metadata, Column("key", Text, primary_key=True), _time_of_insert())

# The state of each continuous query, once it has taken in the log up to `log_offset`.
checkpoints = Table(
    "checkpoints",
    metadata,
    Column("name", Text, primary_key=True),
    Column("query", Text, nullable=False),
    Column("log_offset", BigInteger, nullable=False),
    Column("state", LargeBinary, nullable=False),
    _time_of_insert(),
)

# The connectors' cursor: each URL that has been taken, its version, and what was wrong with it if anything.
deliveries = Table(
    "deliveries",
    metadata,
    Column("url", Text, primary_key=True),
    Column("etag", Text, nullable=False),
    Column("problem", Text),
    _time_of_insert(),
)

# The last fetch of each address under a sitemap. `source` is a hash of the sitemap's address.
crawled = Table(
    "crawled",
    metadata,
    Column("key", Text, primary_key=True),
    Column("source", Text, nullable=False, index=True),
    Column("url", Text, nullable=False),
    Column("sitemap", Text, nullable=False),
    Column("modified", UtcTime),
    Column("item_id", Text),
    Column("failed", Boolean, nullable=False),
    _time_of_insert(),
)

# One row. An erasure or a restore raises `rewrites`, upon which API workers drop what they hold and read it afresh.
site = Table("site", metadata, Column("id", Text, primary_key=True), Column("rewrites", Integer, nullable=False))

backups = Table("backups", metadata, Column("path", Text, primary_key=True))

# Each change to an editor's rule or an experiment. The last row of a kind and name holds, and a null `body` ends it.
controls = Table(
    "controls",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("body", Text),
    Column("who", Text, nullable=False),
    _time_of_insert(),
)

# How much of each quota is `taken`, until it `expires` in epoch seconds. `key` is a hash: see `storage.quotas`.
quotas = Table(
    "quotas",
    metadata,
    Column("key", BigInteger, primary_key=True, autoincrement=False),
    Column("taken", Integer, nullable=False),
    Column("expires", BigInteger, nullable=False),
    Index("quotas_by_expiry", "expires"),
    sqlite_with_rowid=False,
)

_CLICKED = text("clicks > 0")
# What the console's overview shows, by UTC day since 1970. `key` stands for the name of a client, a source or an item.
running_totals = Table(
    "running_totals",
    metadata,
    Column("dimension", Text, primary_key=True),
    Column("day", Integer, primary_key=True),
    Column("key", BigInteger, primary_key=True),
    Column("name", Text, nullable=False),
    *(Column(name, BigInteger, nullable=False) for name in ("lists", "fallbacks", "served", "clicks", "saves")),
    *(Column(name, BigInteger, nullable=False, server_default="0") for name in ("finishes", "conversions")),
    Index(
        "running_totals_clicked", "dimension", "day", "key", "clicks", sqlite_where=_CLICKED, postgresql_where=_CLICKED
    ),
    sqlite_with_rowid=False,
)
# At most one row, which says how far the running totals have got.
totals_cursor = Table(
    "totals_cursor",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    *(Column(name, BigInteger, nullable=False) for name in ("trace_id", "log_offset", "batch_id")),
    Column("basis", Text, nullable=False),
    Column("event_names", JSON),
)
# Traces that were stored when that cursor had already passed their ids, until the running totals have them.
late_traces = Table("late_traces", metadata, Column("id", _LONG_ID, primary_key=True, autoincrement=False))
