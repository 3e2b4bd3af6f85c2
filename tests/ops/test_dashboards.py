from ops.grafana.build import FOLDER, dashboards
from tests.ops.tools import shipped_panels


def test_the_committed_dashboards_are_what_the_script_builds():
    committed = {path.name: path.read_text() for path in FOLDER.iterdir()}

    assert committed == dashboards(), "run `make dashboards`"


def test_every_panel_has_a_unit_a_description_and_the_chosen_data_source():
    panels = shipped_panels()

    assert panels
    for panel in panels:
        assert panel["description"], panel["title"]
        assert panel["fieldConfig"]["defaults"]["unit"], panel["title"]
        assert panel["datasource"]["uid"] == "${datasource}"
