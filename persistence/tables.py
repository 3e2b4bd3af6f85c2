"""Today's schema. A test holds the migrations to it. Instants are Unix milliseconds."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    false,
    text,
)

metadata = MetaData()

# SQLite only numbers a key that is spelled INTEGER.
_Serial = BigInteger().with_variant(Integer(), "sqlite")
# Ids order the messages of a Strand, so they compare as bytes whatever the server's locale.
_Name = Text().with_variant(Text(collation="C"), "postgresql")

# The views' indexes are on expressions, so that no statement of the pipeline can be planned along one of them.
STATE_AND_KIND = "state || ' ' || kind"
_LATEST_FIRST = (text("(-due_at)"), text("(-pk)"))
# The end of a delivery's id, backwards. SQLite has no function for that.
ID_ENDING_LENGTH = 8
ID_ENDING = {
    "postgresql": f"reverse(right(id, {ID_ENDING_LENGTH}))",
    "sqlite": " || ".join(f"substr(id, -{place + 1}, 1)" for place in range(ID_ENDING_LENGTH)),
}


def _holder_id(primary_key: bool = False) -> Column[int]:
    owner = ForeignKey("holders.id", ondelete="CASCADE")
    return Column("holder_id", BigInteger, owner, nullable=False, primary_key=primary_key)


def _count(name: str) -> Column[int]:
    return Column(name, Integer, nullable=False, server_default="0")


def _flag(name: str) -> Column[bool]:
    return Column(name, Boolean, nullable=False, server_default=false())


def _where(condition: str) -> dict[str, Any]:
    return {"postgresql_where": text(condition), "sqlite_where": text(condition)}


fleet = Table(
    "fleet",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    # Recorded at first use, so that a process with another key is stopped before it seals anything.
    Column("master_key_id", Text),
    Column("last_tick_at", BigInteger),
    # The first tick after the last break in the ticks.
    Column("ticking_since", BigInteger),
    Column("paused_at", BigInteger),
)

stations = Table(
    "stations",
    metadata,
    Column("id", _Serial, primary_key=True),
    Column("url", Text, nullable=False),
    Column("service_id", Text, nullable=False),
    Column("trust_domain", Text, nullable=False),
    Column("gate_url", Text, nullable=False),
    Column("login_methods", Text, nullable=False),
    Column("held_until", BigInteger, nullable=False, server_default="0"),
    # The ledger of the fleet's requests, as JSON.
    Column("allowance", Text, nullable=False, server_default="{}"),
    # How far the Station's clock is ahead of the database's, while the two disagree. Otherwise zero.
    Column("clock_skew", BigInteger, nullable=False, server_default="0"),
    Column("paused_at", BigInteger),
    # Set while no worker gets an answer from it.
    Column("down_since", BigInteger),
    Column("down_reason", Text),
    UniqueConstraint("url", name="stations_url"),
    sqlite_autoincrement=True,
)

# Whoever writes a holder's rows locks this one first, which makes every race a matter of who came first.
holders = Table(
    "holders",
    metadata,
    Column("id", _Serial, primary_key=True),
    Column("name", _Name, nullable=False),
    Column("station_id", BigInteger, ForeignKey("stations.id"), nullable=False),
    Column("principal_id", Text, nullable=False),
    Column("control_realm_id", Text, nullable=False),
    _count("version"),
    Column("pause_reason", Text),
    Column("added_at", BigInteger, nullable=False),
    Column("device_added_at", BigInteger, nullable=False),
    Column("master_key_id", Text, nullable=False),
    Column("data_key", LargeBinary, nullable=False),
    Column("bundle", LargeBinary, nullable=False),
    Column("grant_expires_at", BigInteger, nullable=False),
    Column("refresh_at", BigInteger, nullable=False),
    Column("refresh_request", LargeBinary),
    Column("channel_type", Text),
    Column("channel", LargeBinary),
    Column("feed_cursor", Text),
    _flag("feed_has_baseline"),
    Column("followed_at", BigInteger),
    Column("last_attempt_at", BigInteger),
    Column("last_success_at", BigInteger),
    Column("last_complete_at", BigInteger),
    Column("coverage", Text),
    Column("coverage_reason", Text),
    _count("entry_count"),
    _count("unreadable_count"),
    # A label for the device that the holder's groups and KeyPackages belong to.
    Column("member_device", Text),
    # Rises whenever someone wants the device's queue read.
    Column("queue_asks", BigInteger, nullable=False, server_default="0"),
    UniqueConstraint("name", name="holders_name"),
    # Two holders for one account would each send its plans.
    UniqueConstraint("station_id", "principal_id", name="holders_account"),
    sqlite_autoincrement=True,
)

duties = Table(
    "duties",
    metadata,
    _holder_id(primary_key=True),
    Column("duty", Text, primary_key=True),
    Column("due_at", BigInteger),
    # Work that came in during the claim, which its next load or its release must not miss.
    Column("again_at", BigInteger),
    Column("token", BigInteger),
    Column("leased_until", BigInteger, nullable=False, server_default="0"),
    Column("memo", Text, nullable=False, server_default="{}"),
    # The heartbeat that keeps the claim in place of its lease.
    Column("kept_by", BigInteger),
    Index("duties_due", "duty", "due_at", "holder_id", **_where("due_at IS NOT NULL")),
    Index("duties_kept", "kept_by", **_where("kept_by IS NOT NULL")),
)

heartbeats = Table(
    "heartbeats",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    Column("alive_until", BigInteger, nullable=False),
)

# The highest revision seen of each key. Deleted ones stay a while, so that an old list cannot revive them.
entries = Table(
    "entries",
    metadata,
    _holder_id(primary_key=True),
    Column("key", _Name, primary_key=True),
    Column("revision", BigInteger, nullable=False),
    Column("status", Text, nullable=False),
    # Why it is unreadable.
    Column("reason", Text),
    # Not seen since the feed began its baseline.
    _flag("doubted"),
    # For a snooze: the lane of its target's reminders, and its end.
    Column("lane", _Name),
    Column("snoozed_until", BigInteger),
    Column("deleted_at", BigInteger),
    Index("entries_deleted", "deleted_at", **_where("deleted_at IS NOT NULL")),
    Index("entries_snoozing", "lane", **_where("lane IS NOT NULL")),
    Index("entries_doubted", "holder_id", **_where("doubted")),
    Index("entries_present", "holder_id", "status", **_where("status <> 'deleted'")),
)

# A query has to repeat this word for word, or the index of these rows is not used.
IS_PUT_OFF = (
    "finished_at IS NULL AND (wake_at > due_at OR kind = 'notice' OR held_until > 0 "
    "OR scope_due_at > due_at OR (scope IS NULL AND scope_due_at IS NOT NULL))"
)

deliveries = Table(
    "deliveries",
    metadata,
    Column("pk", _Serial, primary_key=True),
    _holder_id(),
    Column("id", _Name, nullable=False),
    Column("kind", Text, nullable=False),
    Column("duty", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("reason", Text),
    Column("lane", _Name, nullable=False),
    Column("due_at", BigInteger, nullable=False),
    Column("wake_at", BigInteger, nullable=False),
    Column("limits_from", BigInteger, nullable=False),
    Column("max_late", BigInteger),
    Column("finished_at", BigInteger),
    Column("entry_key", _Name),
    Column("revision", BigInteger, nullable=False),
    Column("plan", LargeBinary),
    Column("scope", LargeBinary),
    Column("scope_due_at", BigInteger),
    Column("hold_token", BigInteger),
    Column("held_until", BigInteger, nullable=False, server_default="0"),
    Column("frozen_at", BigInteger),
    # Not unique: two plans with equal text, Strand and time make one Event.
    Column("event_id", Text),
    Column("message_id", Text),
    Column("digest", Text),
    Column("body", LargeBinary),
    _count("attempt_count"),
    _flag("attempt_open"),
    _flag("may_have_landed"),
    _count("failures"),
    _count("takeovers"),
    _count("crashes"),
    _flag("alone"),
    Column("retire_at", BigInteger),
    # A message whose pin and unpin have to follow each change of its state or time.
    _flag("has_pin"),
    # Finished by a command or a sync. The next tick counts it, since a command has no metrics to serve.
    _flag("uncounted"),
    # 1 once retention has erased its bytes, 2 once it has deleted its attempts too.
    _count("pruned"),
    # Its Event is closed, and on record in `superseded_events`. Only then may another take its place.
    _flag("superseded"),
    # It was retried by hand after it could not be told whether its message had been sent.
    _flag("doubt_waived"),
    UniqueConstraint("holder_id", "id", name="deliveries_id"),
    CheckConstraint(
        "(state IN ('scheduled', 'frozen')) = (finished_at IS NULL)", name="final_means_finished"
    ),
    CheckConstraint(
        "state <> 'frozen' OR (frozen_at IS NOT NULL AND body IS NOT NULL)", name="frozen_has_bytes"
    ),
    CheckConstraint(
        "NOT may_have_landed OR state IN ('frozen', 'sent', 'unknown')", name="unknown_is_not_failed"
    ),
    # Partial, so that finished rows cost the pipeline nothing however many there are.
    Index(
        "deliveries_waking", "holder_id", "duty", "wake_at", "due_at", "id", **_where("finished_at IS NULL")
    ),
    Index("deliveries_lane", "lane", "due_at", "id", **_where("finished_at IS NULL")),
    Index("deliveries_scope_due", "holder_id", "scope_due_at", **_where("scope_due_at IS NOT NULL")),
    Index("deliveries_retiring", "holder_id", "retire_at", **_where("retire_at IS NOT NULL")),
    Index("deliveries_put_off", "holder_id", **_where(IS_PUT_OFF)),
    Index("deliveries_uncounted", "pk", **_where("uncounted")),
    Index("deliveries_prunable", "pruned", "finished_at", **_where("finished_at IS NOT NULL AND pruned < 2")),
    Index("deliveries_entry", "entry_key"),
    Index("deliveries_due", "due_at", "pk"),
    Index("deliveries_by_state", text(f"({STATE_AND_KIND})"), *_LATEST_FIRST),
    Index("deliveries_by_holder", text("(-holder_id)"), *_LATEST_FIRST),
    Index("deliveries_by_reason", "reason", *_LATEST_FIRST, **_where("reason IS NOT NULL")),
    Index("deliveries_by_id_ending", text(ID_ENDING["postgresql"])),
    sqlite_autoincrement=True,
)


def _counts(name: str, is_keyed: bool) -> Table:
    """Triggers on `deliveries` fill these, so a copy of the database leaves them out.

    A final delivery counts under its state and the minute of its due time, and any other as `waiting` in minute 0.
    """
    return Table(
        name,
        metadata,
        Column("minute", BigInteger, primary_key=is_keyed, nullable=False),
        Column("kind", Text, primary_key=is_keyed, nullable=False),
        Column("state", Text, primary_key=is_keyed, nullable=False),
        Column("deliveries", BigInteger, nullable=False),
        info={"derived": True},
    )


delivery_counts = _counts("delivery_counts", is_keyed=True)
# PostgreSQL's writers only append here, so that no holder waits for another's count. Workers add it up now and then.
count_changes = _counts("count_changes", is_keyed=False)

attempts = Table(
    "attempts",
    metadata,
    Column("delivery_pk", BigInteger, ForeignKey("deliveries.pk", ondelete="CASCADE"), primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("holder_id", BigInteger, nullable=False),
    Column("started_at", BigInteger, nullable=False),
    Column("finished_at", BigInteger),
    Column("result", Text),
    Column("reason", Text),
    # Labels of the channel's addresses that took the wake-up, so that a retry leaves them out.
    Column("reached", Text),
)

# What a delivery was put off for. Most such tries never get as far as an attempt.
waits = Table(
    "waits",
    metadata,
    Column("delivery_pk", BigInteger, ForeignKey("deliveries.pk", ondelete="CASCADE"), primary_key=True),
    Column("reason", Text, primary_key=True),
    Column("first_at", BigInteger, nullable=False),
    Column("last_at", BigInteger, nullable=False),
    Column("times", Integer, nullable=False),
)

# Events that can never be accepted. A delivery's own row has room for only one, which is the one that is live.
superseded_events = Table(
    "superseded_events",
    metadata,
    Column("delivery_pk", BigInteger, ForeignKey("deliveries.pk", ondelete="CASCADE"), primary_key=True),
    Column("last_attempt", Integer, primary_key=True),
    Column("event_id", Text, nullable=False),
    Column("digest", Text, nullable=False),
    Column("body", LargeBinary),
    Column("reason", Text, nullable=False),
    Column("closed_at", BigInteger, nullable=False),
)

# A recurring send or reminder. Once it has ended, its template is erased and it never wakes.
series = Table(
    "series",
    metadata,
    Column("id", _Name, primary_key=True),
    _holder_id(),
    Column("kind", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("reason", Text),
    Column("rule", Text, nullable=False),
    Column("zone", Text, nullable=False),
    # A local time in ISO 8601, so that the series follows its zone's rules when they change.
    Column("start", Text, nullable=False),
    Column("ends_at", BigInteger),
    Column("until", BigInteger),
    Column("leftover", BigInteger),
    # JSON: the region whose holidays are skipped, and spans of days.
    Column("days_off", Text),
    _count("edition"),
    Column("max_late", BigInteger),
    Column("template", LargeBinary),
    Column("reached", BigInteger, nullable=False),
    Column("wake_at", BigInteger),
    Index("series_waking", "holder_id", "wake_at"),
)

# The few entries that a series still has to know of. Each is recorded before it is written.
occurrences = Table(
    "occurrences",
    metadata,
    Column("series_id", _Name, ForeignKey("series.id", ondelete="CASCADE"), primary_key=True),
    Column("at", BigInteger, primary_key=True),
    Column("holder_id", BigInteger, nullable=False),
    Column("entry_key", _Name, nullable=False),
    _flag("withdrawn"),
)

# A draft's text that lost to another device's, kept so that it can be restored.
draft_copies = Table(
    "draft_copies",
    metadata,
    Column("pk", _Serial, primary_key=True),
    _holder_id(),
    Column("key", _Name, nullable=False),
    Column("kept_at", BigInteger, nullable=False),
    Column("expires_at", BigInteger, nullable=False),
    Column("value", LargeBinary, nullable=False),
    Index("draft_copies_key", "holder_id", "key"),
    Index("draft_copies_expiry", "expires_at"),
    sqlite_autoincrement=True,
)

# One for each encrypted scope that the holder's device has been welcomed to.
mls_groups = Table(
    "mls_groups",
    metadata,
    _holder_id(primary_key=True),
    Column("label", _Name, primary_key=True),
    _count("version"),
    Column("standing", Text, nullable=False),
    Column("reason", Text),
    Column("since", BigInteger, nullable=False),
    Column("due_at", BigInteger),
    _flag("urgent"),
    _count("failures"),
    # The scope, and the current epoch with its root. Sending reads only this.
    Column("summary", LargeBinary, nullable=False),
    # The tree and the secrets of the current epoch.
    Column("state", LargeBinary),
    Index("mls_groups_in_trouble", "since", **_where("standing <> 'joined'")),
)

# The latest backup of each group's root. It holds no root in any form that sendlater can open.
root_backups = Table(
    "root_backups",
    metadata,
    Column("holder_id", BigInteger, primary_key=True),
    Column("label", _Name, primary_key=True),
    Column("made_at", BigInteger, nullable=False),
    Column("value", LargeBinary, nullable=False),
    ForeignKeyConstraint(
        ["holder_id", "label"], ["mls_groups.holder_id", "mls_groups.label"], ondelete="CASCADE"
    ),
)

key_packages = Table(
    "key_packages",
    metadata,
    _holder_id(primary_key=True),
    Column("ref", _Name, primary_key=True),
    Column("state", Text, nullable=False),
    Column("expires_at", BigInteger, nullable=False),
    Column("value", LargeBinary, nullable=False),
    Index("key_packages_expiry", "expires_at"),
)

# A Welcome is stored here before the Station's queue is acknowledged. One that is over is never due.
welcomes = Table(
    "welcomes",
    metadata,
    _holder_id(primary_key=True),
    Column("label", _Name, primary_key=True),
    Column("received_at", BigInteger, nullable=False),
    Column("due_at", BigInteger),
    Column("value", LargeBinary, nullable=False),
    Index("welcomes_received", "received_at"),
)

# The titles of a holder's Realms and Strands, as last read.
directories = Table(
    "directories",
    metadata,
    _holder_id(primary_key=True),
    Column("value", LargeBinary, nullable=False),
)

tokens = Table(
    "tokens",
    metadata,
    Column("id", Text, primary_key=True),
    Column("secret_hash", LargeBinary, nullable=False),
    # Null for an operator's.
    Column("holder_id", BigInteger, ForeignKey("holders.id", ondelete="CASCADE")),
    _flag("read_only"),
    Column("label", Text),
    Column("created_at", BigInteger, nullable=False),
    Column("expires_at", BigInteger),
    Column("revoked_at", BigInteger),
    UniqueConstraint("secret_hash", name="tokens_secret"),
)

console_sessions = Table(
    "console_sessions",
    metadata,
    Column("secret_hash", LargeBinary, primary_key=True),
    Column("token_id", Text, ForeignKey("tokens.id", ondelete="CASCADE"), nullable=False),
    Column("expires_at", BigInteger, nullable=False),
)

# Who did what by command. An entry about the fleet, or about a holder's removal, belongs to no holder.
audit = Table(
    "audit",
    metadata,
    Column("pk", _Serial, primary_key=True),
    Column("holder_id", BigInteger, ForeignKey("holders.id", ondelete="CASCADE")),
    Column("at", BigInteger, nullable=False),
    Column("actor", Text, nullable=False),
    Column("command", Text, nullable=False),
    Column("delivery_id", _Name),
    _flag("confirmed"),
    # Of a holder who was removed.
    Column("holder_name", Text),
    Column("detail", Text),
    Index("audit_holder", "holder_id", "pk"),
    sqlite_autoincrement=True,
)

# A trigger writes one whenever an update ends a delivery. It has no foreign key, whose check would slow a burst.
events = Table(
    "events",
    metadata,
    Column("pk", _Serial, primary_key=True),
    # Given after the commit. Readers go by this, since keys are not committed in their order.
    Column("number", BigInteger),
    Column("holder_id", BigInteger, nullable=False),
    Column("at", BigInteger, nullable=False),
    Column("delivery_pk", BigInteger, nullable=False),
    Column("delivery_id", _Name, nullable=False),
    Column("kind", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("reason", Text),
    Column("due_at", BigInteger, nullable=False),
    Column("finished_at", BigInteger, nullable=False),
    Column("attempt_count", Integer, nullable=False),
    Column("event_id", Text),
    Column("message_id", Text),
    Index("events_unnumbered", "pk", **_where("number IS NULL")),
    Index("events_number", "number", unique=True, **_where("number IS NOT NULL")),
    Index("events_holder", "holder_id", "number"),
    sqlite_autoincrement=True,
)

# Events that were numbered together. A cursor carries the random token, which a restored database does not repeat.
event_batches = Table(
    "event_batches",
    metadata,
    Column("last_number", BigInteger, primary_key=True, autoincrement=False),
    Column("token", BigInteger, nullable=False),
    Column("at", BigInteger, nullable=False),
    _flag("pruned"),
)

subscriptions = Table(
    "subscriptions",
    metadata,
    Column("id", _Name, primary_key=True),
    # NULL covers all holders.
    Column("holder_id", BigInteger, ForeignKey("holders.id", ondelete="CASCADE")),
    Column("created_at", BigInteger, nullable=False),
    Column("master_key_id", Text, nullable=False),
    Column("data_key", LargeBinary, nullable=False),
    Column("receiver", LargeBinary, nullable=False),
    Column("tried_through", BigInteger, nullable=False),
    # The end of the latest batch that had an event for it.
    Column("owed_through", BigInteger, nullable=False),
    # JSON: the number and time of each event that is to be tried again.
    Column("refused", Text, nullable=False, server_default="[]"),
    Column("refused_since", BigInteger),
    _count("missed"),
    # The end of a wait, or of the lease of the worker that has the token.
    Column("due_at", BigInteger, nullable=False, server_default="0"),
    Column("token", BigInteger),
    _count("failures"),
    Column("failing_since", BigInteger),
    Column("last_success_at", BigInteger),
    Column("reason", Text),
    _flag("disabled"),
    Index("subscriptions_holder", "holder_id"),
    Index(
        "subscriptions_owed",
        "due_at",
        **_where("NOT disabled AND (owed_through > tried_through OR refused_since IS NOT NULL)"),
    ),
)

# Past stretches without a complete sync. One that still lasts began at the holder's `last_complete_at`.
sync_gaps = Table(
    "sync_gaps",
    metadata,
    _holder_id(primary_key=True),
    Column("began_at", BigInteger, primary_key=True),
    Column("ended_at", BigInteger, nullable=False),
    Index("sync_gaps_ended", "ended_at"),
)

# All that is left of a removed holder, so that a report can say what it no longer covers.
removals = Table(
    "removals",
    metadata,
    Column("pk", _Serial, primary_key=True),
    Column("at", BigInteger, nullable=False),
    Column("deliveries", BigInteger, nullable=False),
    sqlite_autoincrement=True,
)
