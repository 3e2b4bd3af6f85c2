from dispatch.model.deliveries import State
from dispatch.model.stations import StationView
from tests.support.commands import succeed
from tests.support.doctor import gauge
from tests.support.pipeline import ago
from tests.support.waiting import wait_until
from worker.fleet.station_metrics import MOST_NAMED, station_gauges


def test_the_station_that_fails_is_named_until_it_is_back(any_rig, box, make_box):
    rig, well = any_rig, make_box()
    alice, bob = rig.enrol(box), rig.enrol(well, "bob")
    stuck, sent = alice.app.schedule("stuck", ago(30)), bob.app.schedule("sent", ago(30))
    rig.sync()
    box.go_down()
    rig.start()
    rig.wait_for(sent, State.SENT)

    wait_until(lambda: gauge(rig, "station_up", station=box.url) == 0)

    assert gauge(rig, "station_up", station=well.url) == gauge(rig, "stations", state="down") == 1
    assert [gauge(rig, "station_overdue", station=each.url) for each in (box, well)] == [1, 0]
    assert gauge(rig, "station_oldest_due_age_seconds", station=box.url) >= 30
    assert f"{box.url} (unreachable)" in rig.cli("status").out
    box.come_up()
    rig.wait_for(stuck, State.SENT)
    wait_until(lambda: gauge(rig, "station_up", station=box.url) == 1)


def test_what_a_pause_holds_is_not_overdue(rig, box, alice):
    alice.app.schedule("held", ago(30))
    rig.sync()
    assert gauge(rig, "station_overdue", station=box.url) == 1

    succeed(rig, "pause", "--station", box.url)

    assert gauge(rig, "station_overdue", station=box.url) == 0
    assert gauge(rig, "station_oldest_due_age_seconds", station=box.url) == 0


def test_the_bound_keeps_the_stations_in_trouble():
    stations = [StationView(id=n, url=f"large{n}", active_holders=100) for n in range(500)] + [
        StationView(id=500, url="down", active_holders=1, down_since=1),
        StationView(id=501, url="behind", active_holders=1, overdue=1, oldest_due_at=1),
        StationView(id=502, url="peaking", active_holders=1),
    ]

    families = station_gauges(sorted(stations, key=StationView.urgency), {"peaking": 90_000}, 2000)

    named = {each.name: [sample.labels.get("station") for sample in each.samples] for each in families}
    assert max(map(len, named.values())) == MOST_NAMED
    assert named["sendlater_station_up"][:2] == ["down", "behind"]
    assert named["sendlater_station_forecast_lateness_seconds"][0] == "peaking"
