"""Everything that a database holds, opened, in a form that later releases can be held to."""

import hashlib

from sqlalchemy import text

from dispatch.protocol.events import load_signed_event
from worker.documents import audit_document, delivery_document, holder_document, series_document

# It seals nothing but the sandbox accounts in the recorded databases.
MASTER_KEY = "c2VuZGxhdGVyIHJlY29yZGVkIHJlbGVhc2UgZGF0YS4"


def contents(client):
    views = client.views
    return {
        "holders": {
            view.name: _stored(view) | _secrets(client.holder(view.name)) for view in views.holders()
        },
        "deliveries": {
            view.id: delivery_document(view, views.attempts(view))
            | _sealed(client.store.delivery(view.holder_id, view.pk))
            for view in views.deliveries()
        },
        "entries": {
            view.name: {
                key: [known.revision, known.status]
                for key, known in client.store.known_entries(view.id).items()
            }
            for view in views.holders()
        },
        "series": [series_document(series, 0) for series in client.store.find_series(None)],
        "draft_copies": [
            client.store.draft_copy(holder_id, pk).as_json() for holder_id, pk in _draft_copies(client)
        ],
        "audit": [audit_document(entry) for entry in views.audit(None, 100)],
    }


def _stored(holder):
    """Without the action that the holder owes, which changes as the recorded grant expires."""
    return {name: value for name, value in holder_document(holder).items() if name != "action"}


def _draft_copies(client):
    with client.store.database.transaction(writes=False) as tx:
        return tx.connection.execute(text("SELECT holder_id, pk FROM draft_copies ORDER BY pk")).all()


def _secrets(holder):
    return {
        "device_public_key": holder.signer.key.public_key.hex(),
        "dpop_thumbprint": holder.dpop_key.thumbprint,
        "secrets": [_fingerprint(secret) for secret in holder.secrets],
        "grant": _fingerprint(holder.bundle.grant.session_grant.encode()),
        "channel_url": holder.channel and holder.channel.url,
        "feed_cursor": holder.feed.cursor,
    }


def _sealed(delivery):
    frozen = delivery.frozen
    if frozen and frozen.body and frozen.event_id:
        load_signed_event(frozen.body, frozen.event_id)
    return {
        "plan": delivery.stored_plan and delivery.stored_plan.decode(),
        "realm_id": delivery.scope and delivery.scope.strand.scope.realm_id,
        "body": frozen and _fingerprint(frozen.body),
        "digest": frozen and frozen.digest,
    }


def _fingerprint(data):
    return hashlib.sha256(data).hexdigest()
