"""The sandbox's own MLS and content encryption, against the working group's vectors and Arkret's."""

import pytest
from nacl.signing import SigningKey

from sandbox.mls import arkret, committer, suite, tls
from sandbox.mls.content import Root
from sandbox.mls.leaves import read_key_package
from sandbox.mls.tree import Parent, Tree, children
from sandbox.routes.root_backups import open_backup
from sandbox.wire import backups, hpke, keys
from sandbox.wire.encoding import b64, canonical
from tests.support.bare_member import unb64
from tests.support.vectors import load_encryption_vector, load_mls_vectors

unhex = bytes.fromhex


def cases(name):
    found = [case for case in load_mls_vectors(name) if case.get("cipher_suite", 1) == 1]
    assert found
    return found


def read_leaf(reader):
    """Returns the encoded leaf, and its parent hash if it has one."""
    start = reader.position
    reader.vector(), reader.vector(), reader.take(2)
    for _ in range(6):
        reader.vector()
    source = reader.number(1)
    parent_hash = reader.vector() if source == 3 else reader.take(16 if source == 1 else 0)
    reader.vector(), reader.vector()
    return reader.raw[start : reader.position], parent_hash


def read_tree(text):
    reader, nodes = tls.Reader(tls.Reader(unhex(text)).vector()), []
    while not reader.at_end:
        if not reader.number(1):
            nodes.append(None)
        elif reader.number(1) == 1:
            nodes.append(read_leaf(reader)[0])
        else:
            nodes.append(Parent(reader.vector(), reader.vector(), reader.numbers(4)))
    return Tree(nodes)


def decrypt(private_key, label, context, enc, ciphertext):
    return hpke.receiver(suite.AEAD, unhex(private_key), enc, suite.labelled(label, context)).open(ciphertext)


def test_lengths():
    for case in cases("deserialization"):
        if case["length"] < 1 << 20:
            assert tls.vector(bytes(case["length"])) == unhex(case["vlbytes_header"]) + bytes(case["length"])


def test_tree_math():
    for case in cases("tree-math"):
        assert Tree([None] * case["n_nodes"]).root == case["root"]
        for node in range(1, case["n_nodes"], 2):
            assert children(node) == (case["left"][node], case["right"][node])


def test_labelled_operations():
    [case] = cases("crypto-basics")
    expanded, signed, sealed = case["expand_with_label"], case["sign_with_label"], case["encrypt_with_label"]
    found = suite.expand(
        unhex(expanded["secret"]), expanded["label"], unhex(expanded["context"]), expanded["length"]
    )
    assert found.hex() == expanded["out"]
    key = SigningKey(unhex(signed["priv"]))
    assert suite.sign(key, signed["label"], unhex(signed["content"])).hex() == signed["signature"]

    label, context, plaintext = sealed["label"], unhex(sealed["context"]), unhex(sealed["plaintext"])
    ours = tls.Reader(suite.encrypt(unhex(sealed["pub"]), label, context, plaintext))
    for parts in ((unhex(sealed["kem_output"]), unhex(sealed["ciphertext"])), (ours.vector(), ours.vector())):
        assert decrypt(sealed["priv"], label, context, *parts) == plaintext


def test_the_key_schedule():
    [case] = cases("key-schedule")
    init = unhex(case["initial_init_secret"])
    for number, epoch in enumerate(case["epochs"]):
        hashes = unhex(epoch["tree_hash"]), unhex(epoch["confirmed_transcript_hash"])
        context = bytes(committer.GroupContext(unhex(case["group_id"]), number, *hashes, {}))
        schedule = suite.Schedule.begin(
            init, unhex(epoch["commit_secret"]), context, unhex(epoch["psk_secret"])
        )
        init, exported = schedule.derive("init"), epoch["exporter"]

        assert context.hex() == epoch["group_context"]
        names = [name for name in epoch if name.endswith(("_secret", "_key", "_psk"))]
        expected = {epoch[name] for name in names if name not in ("commit_secret", "psk_secret")}
        assert {secret.hex() for secret in schedule.everything()} == expected | {schedule.epoch.hex()}
        assert suite.public_key_from(schedule.derive("external")).hex() == epoch["external_pub"]
        found = suite.export(schedule.derive("exporter"), exported["label"], unhex(exported["context"]))
        assert found.hex() == exported["secret"]


def test_transcript_hashes():
    [case] = cases("transcript-hashes")
    signed = unhex(case["authenticated_content"])[:-33]
    confirmed = suite.confirmed_hash(unhex(case["interim_transcript_hash_before"]), signed)
    interim = suite.interim_hash(confirmed, suite.mac(unhex(case["confirmation_key"]), confirmed))
    assert confirmed.hex() == case["confirmed_transcript_hash_after"]
    assert interim.hex() == case["interim_transcript_hash_after"]


def test_a_public_commit_is_framed_signed_and_tagged():
    [case] = cases("message-protection")
    hashes = unhex(case["tree_hash"]), unhex(case["confirmed_transcript_hash"])
    context, message = (
        committer.GroupContext(unhex(case["group_id"]), case["epoch"], *hashes, {}),
        unhex(case["commit_pub"]),
    )
    framed = committer.frame(context, 1, b"", unhex(case["commit"]))
    signature = committer.sign_frame(SigningKey(unhex(case["signature_priv"])), framed, context)
    authentication = tls.vector(signature) + message[-66:-33]
    tag = committer.membership_tag(unhex(case["membership_key"]), framed, context, authentication)
    assert suite.VERSION + framed + authentication + tls.vector(tag) == message


def test_tree_hashes_and_resolutions():
    for case in cases("tree-validation"):
        tree = read_tree(case["tree"])
        assert bytes(tree).hex() == case["tree"]
        assert [tree.hash(node).hex() for node in range(len(tree.nodes))] == case["tree_hashes"]
        assert [tree.resolution(node) for node in range(len(tree.nodes))] == case["resolutions"]


def test_adding_and_removing_leaves():
    kinds = set()
    for case in cases("tree-operations"):
        tree, proposal = read_tree(case["tree_before"]), unhex(case["proposal"])
        if proposal[:2] == committer.ADD:
            tree.add(read_key_package(proposal[2:]).leaf)
        elif proposal[:2] == committer.REMOVE:
            tree.remove(int.from_bytes(proposal[2:]))
        else:  # an Update is never inline, so Arkret has none
            continue
        kinds.add(proposal[:2])
        assert (bytes(tree).hex(), tree.hash(tree.root).hex()) == (
            case["tree_after"],
            case["tree_hash_after"],
        )
    assert len(kinds) == 2


def test_a_path_has_the_parent_hashes_and_readers_of_the_published_ones():
    for case in cases("treekem"):
        for update in case["update_paths"]:
            tree, sender, reader = (
                read_tree(case["ratchet_tree"]),
                update["sender"],
                tls.Reader(unhex(update["update_path"])),
            )
            (leaf, parent_hash), nodes, path = read_leaf(reader), tls.Reader(reader.vector()), []
            while not nodes.at_end:
                path.append((nodes.vector(), len(nodes.vector()) // 82))

            assert [len(tree.resolution(far)) for _, far in tree.filtered_path(sender)] == [
                n for _, n in path
            ]
            assert tree.set_path(sender, [key for key, _ in path]) == parent_hash
            tree.nodes[2 * sender] = leaf
            assert tree.hash(tree.root).hex() == update["tree_hash_after"]


def test_a_welcome_names_a_key_package_by_its_reference():
    [case] = cases("welcome")
    assert read_key_package(unhex(case["key_package"])[4:]).reference in unhex(case["welcome"])


def test_upstreams_key_package_is_read_and_no_bit_of_it_may_change():
    case = load_encryption_vector("keypackage")
    raw = unb64(case["upload_entry"]["keypackage"])
    package = read_key_package(raw)

    assert (package.identity, b64(package.signature_key)) == (
        canonical(case["actor_id"]),
        case["leaf_signature_key"],
    )
    assert package.leaf_extensions == {0xF1C1: arkret.cbor(case["upload_entry"]["capabilities"])}
    for index, byte in enumerate(raw):
        with pytest.raises(ValueError, match=r"\w"):
            read_key_package(raw[:index] + bytes([byte ^ 1]) + raw[index + 1 :])


def test_the_binding_and_the_group_id():
    for case in load_encryption_vector("group-binding-cbor")["cases"]:
        assert arkret.encode_binding(case["binding"]).hex() == case["encoded_map_hex"]
    first, second = load_encryption_vector("group-id")["cases"]
    assert arkret.group_id(first["scope"]).hex() == first["group_id_hex"]
    assert b64(arkret.group_id(second["scope"])) == second["mls_group_id"]


def test_content_opens_under_the_exported_root():
    case = load_encryption_vector("content-aead")
    root = Root.export(unhex(case["exporter_secret_hex"]), case["root_context"])
    assert (root.secret.hex(), root.ref) == (case["root_hex"], case["root_ref"])
    for slot in case["slots"]:
        opened = root.open(case["outer_event"], slot["content_context"]["producer"], slot["envelope"])
        assert opened.hex() == slot["plaintext_hex"]


def test_a_roots_backup_has_the_shape_opens_and_verifies():
    case = load_encryption_vector("root-backup")
    envelope = backups.check_root_backup(case["envelope"])
    assert open_backup(unhex(case["recipient_private_hex"]), envelope) == canonical(case["plaintext"])
    key = SigningKey(unhex(case["signing_seed_hex"])).verify_key
    assert keys.verifies(key, backups.signed_bytes(envelope), envelope["signature_proof"]["signature"])
