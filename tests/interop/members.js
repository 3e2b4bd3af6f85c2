// The other members of one group, played by ts-mls. Each line of input names a command, and gets one line of
// JSON in answer. Bytes travel as hex.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { createInterface } from "node:readline";

import * as mls from "ts-mls";
import { signWithLabel } from "ts-mls/crypto/signature.js";
import { decodeKeyPackage } from "ts-mls/keyPackage.js";
import { encodeLeafNodeTBS } from "ts-mls/leafNode.js";
import { encodeRatchetTree } from "ts-mls/ratchetTree.js";

import { openContent } from "./reader.js";

const BINDING = 0xf1c0;
const LEAF_CAPABILITIES = 0xf1c1;
const GROUP_CAPABILITIES = 0xf1c2;
const PRIVATE_TYPES = [BINDING, LEAF_CAPABILITIES, GROUP_CAPABILITIES];

const bytes = (hexText) => new Uint8Array(Buffer.from(hexText, "hex"));
const hex = (data) => Buffer.from(data).toString("hex");
const utf8 = (text) => new TextEncoder().encode(text);
const encoded = (wireformat, body) => hex(mls.encodeMlsMessage({ version: "mls10", wireformat, ...body }));

// The CBOR array ["ak.content.v1"].
const CONTENT_V1 = new Uint8Array([0x81, 0x6d, ...utf8("ak.content.v1")]);

const suite = await mls.getCiphersuiteImpl(
  mls.getCiphersuiteFromName("MLS_128_DHKEMX25519_AES128GCM_SHA256_Ed25519"),
);
const mendedCreateCommit = await mendCreateCommit();
const states = new Map();

// Every Commit of an Arkret member replaces the group's extensions. For such a Commit, RFC 9420 section 12.4 demands
// a path that is sealed under the new extensions. ts-mls leaves the path out or seals it under the old ones, though
// as a receiver it expects the new. This loads a copy of its committer with those two expressions changed.
async function mendCreateCommit() {
  const folder = new URL("node_modules/ts-mls/dist/src/", import.meta.url);
  let source = readFileSync(new URL("createCommit.js", folder), "utf8");
  for (const [before, after] of [
    ["= res.needsUpdatePath", "= true"],
    [
      "state.groupContext, state.signaturePrivateKey, cipherSuite, excludeNodes",
      "{ ...state.groupContext, extensions: res.additionalResult.extensions }, state.signaturePrivateKey, cipherSuite, excludeNodes",
    ],
  ]) {
    assert.equal(source.split(before).length, 2, `ts-mls no longer has "${before}" once`);
    source = source.replace(before, after);
  }
  const copy = new URL("mendedCreateCommit.js", folder);
  writeFileSync(copy, source);
  return (await import(copy)).createCommit;
}

function groupExtensions(binding) {
  const required = { extensionTypes: PRIVATE_TYPES, proposalTypes: [], credentialTypes: [] };
  return [
    { extensionType: "required_capabilities", extensionData: mls.encodeRequiredCapabilities(required) },
    { extensionType: BINDING, extensionData: bytes(binding) },
    { extensionType: GROUP_CAPABILITIES, extensionData: CONTENT_V1 },
  ];
}

// The default capabilities list many suites, and random GREASE values.
function newKeyPackage(name) {
  const capabilities = mls.defaultCapabilities();
  capabilities.extensions.push(...PRIVATE_TYPES);
  const credential = { credentialType: "basic", identity: utf8(name) };
  const leafExtensions = [{ extensionType: LEAF_CAPABILITIES, extensionData: CONTENT_V1 }];
  return mls.generateKeyPackage(credential, capabilities, mls.defaultLifetime, [], suite, leafExtensions);
}

function findLeaf(state, identity) {
  const at = state.ratchetTree.findIndex(
    (node) => node?.leaf && hex(node.leaf.credential.identity) === hex(utf8(identity)),
  );
  assert.notEqual(at, -1, `${identity} is not in the tree`);
  return { index: at / 2, leaf: state.ratchetTree[at].leaf };
}

async function broadcast(sender, newState, publicMessage) {
  for (const [name, state] of states) {
    if (name !== sender) {
      states.set(
        name,
        (await mls.processPublicMessage(state, publicMessage, mls.emptyPskIndex, suite)).newState,
      );
    }
  }
  states.set(sender, newState);
  return encoded("mls_public_message", { publicMessage });
}

const exported = (state, label, context, length) =>
  mls.mlsExporter(state.keySchedule.exporterSecret, label, context, length, suite);

const commands = {
  async create({ by, groupId, binding }) {
    const { publicPackage, privatePackage } = await newKeyPackage(by);
    states.set(
      by,
      await mls.createGroup(bytes(groupId), publicPackage, privatePackage, groupExtensions(binding), suite),
    );
    return null;
  },

  // `add` names new members for this program to play, and `packages` are the KeyPackages of others.
  async commit({ by, add = [], packages = [], remove = [], binding, mended = Boolean(binding) }) {
    const state = states.get(by);
    const newcomers = await Promise.all(add.map(newKeyPackage));
    const added = [
      ...newcomers.map((it) => it.publicPackage),
      ...packages.map((it) => decodeKeyPackage(bytes(it), 0)[0]),
    ];
    const extraProposals = [
      ...added.map((keyPackage) => ({ proposalType: "add", add: { keyPackage } })),
      ...remove.map((name) => ({ proposalType: "remove", remove: { removed: findLeaf(state, name).index } })),
    ];
    if (binding) {
      const groupContextExtensions = { extensions: groupExtensions(binding) };
      extraProposals.push({ proposalType: "group_context_extensions", groupContextExtensions });
    }
    const { newState, commit, welcome } = await (mended ? mendedCreateCommit : mls.createCommit)(
      { state, cipherSuite: suite },
      { extraProposals, wireAsPublicMessage: true, ratchetTreeExtension: true },
    );
    remove.forEach((name) => states.delete(name));
    const message = await broadcast(by, newState, commit.publicMessage);
    for (const [at, { publicPackage, privatePackage }] of newcomers.entries()) {
      states.set(
        add[at],
        await mls.joinGroup(welcome, publicPackage, privatePackage, mls.emptyPskIndex, suite),
      );
    }
    return { commit: message, welcome: welcome ? encoded("mls_welcome", { welcome }) : null };
  },

  // The new private key is thrown away, so this member follows no further Commit.
  async proposeUpdate({ by }) {
    const state = states.get(by);
    const { index, leaf } = findLeaf(state, by);
    const hpkePublicKey = await suite.hpke.exportPublicKey((await suite.hpke.generateKeyPair()).publicKey);
    const unsigned = {
      ...leaf,
      hpkePublicKey,
      leafNodeSource: "update",
      groupId: state.groupContext.groupId,
      leafIndex: index,
    };
    const signature = await signWithLabel(
      state.signaturePrivateKey,
      "LeafNodeTBS",
      encodeLeafNodeTBS(unsigned),
      suite.signature,
    );
    const leafNode = { ...unsigned, signature };
    const { newState, message } = await mls.createProposal(
      state,
      true,
      { proposalType: "update", update: { leafNode } },
      suite,
    );
    const proposal = await broadcast(by, newState, message.publicMessage);
    states.delete(by);
    return proposal;
  },

  async joinExternally({ by, through, authenticatedData }) {
    const { ratchetTree } = states.get(through);
    const groupInfo = await mls.createGroupInfoWithExternalPub(states.get(through), [], suite);
    const base = {
      groupInfo: encoded("mls_group_info", { groupInfo }),
      tree: hex(encodeRatchetTree(ratchetTree)),
    };
    const { publicPackage, privatePackage } = await newKeyPackage(by);
    const { publicMessage, newState } = await mls.joinGroupExternal(
      groupInfo,
      publicPackage,
      privatePackage,
      false,
      suite,
      ratchetTree,
      undefined,
      bytes(authenticatedData),
    );
    return { ...base, commit: await broadcast(by, newState, publicMessage) };
  },

  // What each member exports.
  export({ label, context, length }) {
    return Promise.all(
      [...states.values()].map(async (state) => hex(await exported(state, label, bytes(context), length))),
    );
  },

  read({ by, event, records }) {
    const state = states.get(by);
    return openContent(event, records, {
      epoch: state.groupContext.epoch,
      export: (label, context, length) => exported(state, label, context, length),
      signatureKeyOf: (identity) => findLeaf(state, identity).leaf.signaturePublicKey,
    });
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const { command, ...options } = JSON.parse(line);
  try {
    console.log(JSON.stringify({ result: await commands[command](options) }));
  } catch (error) {
    console.log(JSON.stringify({ error: error.stack }));
  }
}
