"""`sendlater keys …`"""

from worker.cli.common import AsJson, command_group, settings
from worker.cli.terminal import print_json, say

group = command_group("Manage the master key that seals the database.")


@group.command()
def generate(as_json: AsJson = False) -> None:
    """Print a new key for SENDLATER_MASTER_KEY."""
    from worker.storage import new_master_key

    if as_json:
        print_json({"master_key": new_master_key()})
    else:
        say(new_master_key())


@group.command()
def public(as_json: AsJson = False) -> None:
    """Print the key that holders seal their bundles to, with 'enrol --to'. It is no secret."""
    from dispatch.enrolment.handover import public_key_of
    from worker.storage import master_keys

    public_key = public_key_of(master_keys(settings())[0])
    if as_json:
        print_json({"public_key": public_key})
    else:
        say(public_key)


@group.command()
def rotate(as_json: AsJson = False) -> None:
    """Move every holder to the first key in SENDLATER_MASTER_KEY, or to a new generated one."""
    from worker.client import who_is_running_this
    from worker.storage import retired_keys_file, rotate_master_key

    loaded = settings()
    rewrapped = rotate_master_key(loaded, who_is_running_this(loaded.operator))
    if as_json:
        print_json({"rewrapped": rewrapped})
        return
    say(f"Holders moved to the newest key: {rewrapped}.")
    if len(loaded.master_key) != 1:
        say("'sendlater keys public' changes with the key; give holders the new one for their renewals.")
    if len(loaded.master_key) > 1:
        say(
            "The older keys can now leave SENDLATER_MASTER_KEY. Keep them for as long as you keep older backups."
        )
    elif loaded.master_key:
        say("To change the key, set SENDLATER_MASTER_KEY to NEW,OLD everywhere, and run this again.")
    else:
        say(f"The new key is in {loaded.home / 'master.key'}; back it up, apart from the database.")
        say(
            f"Older backups need the keys in {retired_keys_file(loaded)}; delete that file when they are gone."
        )
