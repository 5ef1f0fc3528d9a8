"""The store's tables. A change here needs a migration. Times are seconds since 1970."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, Index, Integer, MetaData, Table, Text

metadata = MetaData()

Id = BigInteger().with_variant(Integer(), "sqlite")  # SQLite's row id must be called INTEGER
Json = JSON(none_as_null=True)

results = Table(
    "results",
    metadata,
    Column("id", Id, primary_key=True, autoincrement=False),
    Column("point", Text, nullable=False),
    Column("time", Double, nullable=False),
    Column("verdict", Text, nullable=False),
    Column("reason", Text),
    Column("label", Text),
    Column("score", Double),
    Column("value", Double),
    Column("unit", Text),
    Column("findings", Json),
    Column("zones", Json),
    Column("ambient_c", Double),
    Column("source", Text, nullable=False),
    Column("frame", Integer, nullable=False),
    Column("elapsed_ms", Double, nullable=False),
    Column("model", Text),
    Column("part_type", Text),
    Column("serial", Text),
    Column("counted", Boolean, nullable=False),
    Column("width", Integer),
    Column("height", Integer),
    Column("taken_at", Double),
    Index("results_by_time", "point", "time", "id"),
    Index("results_by_verdict", "point", "verdict", "time", "id"),
)
for _name, _first in (("serial", ()), ("part_type", (results.c.point,))):
    _given = results.c[_name].is_not(None)
    _columns = (*_first, results.c[_name], results.c.time, results.c.id)
    Index(f"results_by_{_name}", *_columns, sqlite_where=_given, postgresql_where=_given)

# Results added up by the minute and by the hour, so that a long trend need not read them.
summaries = Table(
    "summaries",
    metadata,
    Column("point", Text, primary_key=True),
    Column("span_s", Integer, primary_key=True),
    Column("series", Text, primary_key=True),
    Column("start", BigInteger, primary_key=True),
    *(Column(name, Integer, nullable=False) for name in ("passed", "failed", "unknown", "numbers")),
    Column("total", Double, nullable=False),
    Column("low", Double),
    Column("high", Double),
    Index("summaries_by_age", "span_s", "start"),
    sqlite_with_rowid=False,
)

alarms = Table(
    "alarms",
    metadata,
    Column("id", Id, primary_key=True, autoincrement=False),
    *(Column(name, Text, nullable=False) for name in ("cause", "location", "area", "priority", "message")),
    *(Column(name, Json, nullable=False) for name in ("subjects", "standing", "what")),
    *(Column(name, Double, nullable=False) for name in ("since", "raised_at")),
    *(Column(name, Text) for name in ("camera", "unit", "acknowledged_by", "judgement", "note", "held")),
    *(Column(name, Double) for name in ("value", "cleared_at", "acknowledged_at", "shelved_until", "closed_at")),
    Column("result_id", BigInteger),
    Column("called_with", Json),
    Index("alarms_by_closing", "closed_at"),
    Index("alarms_by_raising", "raised_at"),
)

# Who did what: each step of each alarm, and each change to the site.
journal = Table(
    "journal",
    metadata,
    Column("id", Id, primary_key=True),
    Column("time", Double, nullable=False),
    Column("action", Text, nullable=False),
    Column("alarm_id", BigInteger),
    Column("who", Text),
    Column("note", Text),
    Index("journal_by_alarm", "alarm_id"),
    Index("journal_by_time", "time"),
)

pictures = Table(
    "pictures",
    metadata,
    Column("path", Text, primary_key=True),  # below data/pictures
    Column("point", Text, nullable=False),
    Column("time", Double, nullable=False),
    Column("view", Text, nullable=False),
    Column("bytes", Integer, nullable=False),
    Column("verdict", Text),
    Column("result_id", BigInteger),
    Column("alarm_id", BigInteger),
    Index("pictures_by_result", "result_id"),
    Index("pictures_by_alarm", "alarm_id", "time"),
    Index("pictures_by_verdict", "point", "verdict", "time"),
)

# What watchers and the site must still know after a restart. Each part has its own versioned form.
memory = Table(
    "memory",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("part", Text, primary_key=True),
    Column("value", Json, nullable=False),
)

# Events that outputs have yet to deliver.
outbox = Table(
    "outbox",
    metadata,
    Column("id", Id, primary_key=True),
    Column("output", Text, nullable=False),
    Column("is_alarm", Boolean, nullable=False),
    Column("time", Double, nullable=False),
    Column("body", Json, nullable=False),
    Index("outbox_in_order", "output", "is_alarm", "id"),
    sqlite_autoincrement=True,  # receivers are told the id, as a number that only grows
)

# A strip's maps. A coil's id is when it began, in milliseconds.
coils = Table(
    "coils",
    metadata,
    Column("point", Text, primary_key=True),
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    *(Column(name, Text) for name in ("serial", "part_type")),
    *(Column(name, Double, nullable=False) for name in ("started_at", "updated_at", "busy_s")),
    *(Column(name, Double, nullable=False) for name in ("length_m", "width_mm", "uninspected_m")),
    *(Column(name, Integer, nullable=False) for name in ("defects", "gaps", "unmeasured_gaps", "unjudged")),
    *(Column(name, Boolean, nullable=False) for name in ("numbered", "end_checked")),
    Index("coils_by_serial", "point", "serial"),
)

coil_marks = Table(
    "coil_marks",
    metadata,
    Column("point", Text, primary_key=True),
    Column("coil", BigInteger, primary_key=True, autoincrement=False),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("kind", Text, nullable=False),
    *(Column(name, Double, nullable=False) for name in ("start_m", "end_m", "time")),
    *(Column(name, Double) for name in ("left_mm", "right_mm", "score")),
    *(Column(name, Text) for name in ("label", "reason")),
    Column("measured", Boolean, nullable=False),
    Index("coil_marks_along", "point", "coil", "start_m", "number"),
)

permits = Table(
    "permits",
    metadata,
    Column("id", Id, primary_key=True),
    *(Column(name, Text, nullable=False) for name in ("area", "reason", "who")),
    *(Column(name, Double, nullable=False) for name in ("start", "end")),
)

users = Table(
    "users",
    metadata,
    Column("name", Text, primary_key=True),
    Column("role", Text, nullable=False),
    Column("password_hash", Text, nullable=False),
)

tokens = Table(
    "tokens",
    metadata,
    Column("id", Id, primary_key=True),
    Column("digest", Text, nullable=False),
    *(Column(name, Text, nullable=False) for name in ("kind", "name", "role")),
    Column("user", Text),
    Column("created_at", Double, nullable=False),
    Column("expires_at", Double),
    Index("tokens_by_digest", "digest", unique=True),
    sqlite_autoincrement=True,  # a revoked token's number is not given again
)
