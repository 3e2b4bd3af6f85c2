import pytest

from tests.releases import surface
from tests.support.processes import Fleet


@pytest.fixture(params=["declared", "printed", pytest.param("served", marks=pytest.mark.system)])
def part(request):
    return request.param


@pytest.fixture
def found(part, request, tmp_path):
    """That part of the surface, as this checkout has it."""
    fixture = request.getfixturevalue
    if part == "declared":
        return surface.declared()
    if part == "printed":
        box = fixture("make_box")(feed=False, rate_limit=30_000)
        return surface.printed(fixture("rig"), box, fixture("receiver"), tmp_path)
    env = fixture("make_rig")(fixture("postgres_url")).env
    with Fleet(tmp_path / "fleet", env, broker_url=fixture("redis_server").url) as fleet:
        return surface.served(fleet)
