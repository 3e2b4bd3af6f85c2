import pytest

from dispatch.ports.store import Store
from persistence.store.sql_store import SqlStore
from tests.support.rig import HookedStore


def methods_by_file(whole):
    parts = (part for part in whole.__bases__ if part is not Store and part.__module__ != "typing")
    return {
        part.__module__.rpartition(".")[2]: {name for name in vars(part) if not name.startswith("_")}
        for part in parts
    }


def test_each_port_is_filled_by_the_part_of_its_name_and_no_part_offers_more():
    assert methods_by_file(SqlStore) == methods_by_file(Store)


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_hook_on_a_method_that_the_store_lacks_is_refused(when):
    with pytest.raises(AttributeError, match="no method 'follow'"):
        getattr(HookedStore(None), when)["follow"].append(print)
