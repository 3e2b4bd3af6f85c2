// Opens an Arkret message as another member does, by the scheme ak.encryption.epoch_content_aead.v1.

import assert from "node:assert/strict";
import { createDecipheriv, createHash, createHmac } from "node:crypto";

const sha256 = (...parts) => parts.reduce((hash, part) => hash.update(part), createHash("sha256")).digest();
const digestOf = (...parts) => `sha256:${sha256(...parts).toString("hex")}`;

// RFC 8785, which for these values is JSON with sorted members.
function canonical(value) {
  if (Array.isArray(value)) return `[${value.map(canonical).join(",")}]`;
  if (value === null || typeof value !== "object") return JSON.stringify(value);
  const members = Object.keys(value).sort();
  return `{${members.map((name) => `${JSON.stringify(name)}:${canonical(value[name])}`).join(",")}}`;
}

// RFC 9420's ExpandWithLabel, for one block of output and inputs of under 64 bytes.
function expandWithLabel(secret, label, context, length) {
  const name = Buffer.from(`MLS 1.0 ${label}`);
  const info = Buffer.from([0, length, name.length, ...name, context.length, ...context]);
  return createHmac("sha256", secret).update(info).update(Buffer.of(1)).digest().subarray(0, length);
}

// `records` is what a member knows from the Realm's stream and its roster, and `group` is its MLS state.
export async function openContent(event, records, group) {
  const { event_id: _id, producer_proof: _proof, payload, ...outer } = event;
  const { ciphertext, ...envelope } = payload.encrypted_content;
  const stated = envelope.encryption_context;

  const rootContext = {
    effective_scope: { kind: "realm", realm_id: records.realmId },
    genesis_event_ref: records.genesisEventRef,
    epoch: group.epoch.toString(),
    group_state_ref: records.groupStateRef,
    cipher_suite: "MLS_128_DHKEMX25519_AES128GCM_SHA256_Ed25519",
    encryption_backup_strategy: "ak.encryption_backup.epoch_content_roots.v1",
    backup_strategy_ref: records.realmId.replace("ak:realm:", "ak:event:"),
  };
  const root = await group.export("ak.epoch-content-root-v1", Buffer.from(canonical(rootContext)), 32);
  const rootRef = digestOf("ak.content.root_ref.v1\n", canonical(rootContext), root);
  assert.equal(stated.root_ref, rootRef, "the message is under another root");

  const item = {
    root_context: rootContext,
    root_ref: rootRef,
    purpose: "event_body",
    encryption_scheme: "ak.encryption.epoch_content_aead.v1",
    encryption_algorithm: "aes128_gcm",
    producer: {
      actor_id: outer.actor_id,
      endpoint: { kind: "device", device_id: records.deviceId },
      authorization_event_ref: records.authorizationEventRef,
      signature_key_base64url: Buffer.from(group.signatureKeyOf(canonical(outer.actor_id))).toString(
        "base64url",
      ),
    },
    content_key_salt: stated.content_key_salt,
  };
  const key = expandWithLabel(root, "ak.content-v1", sha256(canonical(item)), 16);
  assert.equal(stated.key_commitment, digestOf("ak.content.key_commitment.v1\n", canonical(item), key));

  const sealed = Buffer.from(ciphertext, "base64url");
  const decipher = createDecipheriv("aes-128-gcm", key, Buffer.alloc(12));
  decipher.setAAD(Buffer.from(canonical({ outer_event: outer, envelope, content_context: item })));
  decipher.setAuthTag(sealed.subarray(-16));
  return JSON.parse(Buffer.concat([decipher.update(sealed.subarray(0, -16)), decipher.final()]));
}
