"""`-o FILE.geojson`. Shapely reads the outlines as a map program would."""

import datetime
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import shapely
from shapely.geometry import shape

from bisectkm._base.metrics import to_degrees, to_sphere
from bisectkm.cli.tables.outline import outline


def features(role, path="out.geojson"):
    whole = json.loads(Path(path).read_bytes().decode(), parse_constant=pytest.fail)
    assert whole["type"] == "FeatureCollection"
    return [each for each in whole["features"] if each["properties"]["feature"] == role]


def checked_area(places):
    """The outline's share of the map, once it is known to be valid and to hold the places."""
    places = np.array(places, float)
    rings = [ring.round(8) for ring in outline(places)]
    for ring in rings:
        assert (ring[0] == ring[-1]).all()
        assert (np.abs(ring) <= (180, 90)).all()
        assert shapely.LinearRing(ring).is_ccw
    zone = shapely.MultiPolygon([shapely.Polygon(ring) for ring in rings])
    assert zone.is_valid, shapely.is_valid_reason(zone)
    longitudes = (places[:, 1] + 180) % 360 - 180
    assert zone.covers(shapely.multipoints(np.column_stack([longitudes, places[:, 0]])))
    return zone.area


@pytest.mark.parametrize(
    "middle",
    [(0, 0), (52, 13), (-17, 180), (66, -179.9), (89.5, 40), (90, 0), (-90, 0), (-80, 180)],
)
def test_outlines_hold_their_places(middle):
    rng = np.random.default_rng(0)
    for spread in (1e-9, 1e-5, 0.01, 0.3, 5):
        for count in (1, 2, 3, 40):
            checked_area(
                to_degrees(to_sphere(np.array([middle])) + rng.normal(0, spread, (count, 3)))
            )


@pytest.mark.parametrize(
    ("places", "area"),
    [
        ([(0, 0), (0, 1), (1, 1), (1, 0), (0.5, 0.5)], 1),
        ([(0, 179), (0, -179), (1, 179), (1, 181)], 2),
        ([(0, 179), (0, 180), (1, 179), (1, -180)], 1),
        ([(89, longitude) for longitude in range(0, 360, 5)], 360),
        ([(-89, longitude) for longitude in range(0, 360, 5)], 360),
        ([(0, 0), (0, 90), (90, 0)], 8100),
        ([(-60, 100), (60, 100), (-60, 200), (60, 200), (-60, 300), (60, 300)], 24000),
        ([(0, 10), (0, 20), (0, 30)], 0),
        ([(0, 0), (0, 180)], 0),
        ([(90, 0), (-90, 0)], 0),
        ([(5, 5)] * 3, 0),
    ],
)
def test_outlines_are_tight(places, area):
    assert checked_area(places) == pytest.approx(area, rel=0.02, abs=0.2 if area == 0 else 0)


SITES = """\
name,zip,lat,lon,load,feature,name
"Suva, ""capital"" </b>",00501,-18.1,178.4,5,a,x
Lakeba,10001,-18.2,181.2,2.5,b,y
Taveuni,10002,-16.8,-179.9,1,c,z
Tromsø,10003,69.6,18.9,4,d,
nowhere,10004,,,1,e,
"""


def test_points_centres_and_zones(run):
    fit = "fit", "-k", 2, "--latlon", "lat,lon", "--weight", "load", "--save", "m.npz"
    outcome = run(*fit, "-o", "out.geojson", "--json", stdin=SITES)
    clusters = json.loads(outcome.out)["clusters"]
    points, centers, zones = map(features, ["point", "center", "zone"])
    fiji = points[0]["properties"]["cluster"]
    assert points[0]["properties"] == {
        "feature": "point",
        "name": 'Suva, "capital" </b>',
        "zip": "00501",
        "lat": -18.1,
        "lon": 178.4,
        "load": 5,
        "feature_2": "a",
        "name_2": "x",
        "cluster": fiji,
    }
    assert points[1]["geometry"]["coordinates"] == pytest.approx([-178.8, -18.2])
    assert (points[3]["properties"]["name"], points[3]["properties"]["zip"]) == ("Tromsø", "10003")
    assert (points[4]["geometry"], points[4]["properties"]["cluster"]) == (None, None)
    assert [c["geometry"]["coordinates"][::-1] for c in centers] == [c["center"] for c in clusters]
    assert (zones[fiji]["geometry"]["type"], zones[fiji]["properties"]["load"]) == (
        "MultiPolygon",
        8.5,
    )
    for point in points[:4]:
        covering = [shape(zone["geometry"]).covers(shape(point["geometry"])) for zone in zones]
        assert np.flatnonzero(covering).tolist() == [point["properties"]["cluster"]]

    assert run("predict", "m.npz", "-o", "out.geojson", stdin="lon,lat\n179,-17\n").code == 0
    assert [len(features(role)) for role in ("point", "center", "zone")] == [1, 2, 1]


def test_typed_cells(run):
    days = [datetime.date(2020, 1, 2), None]
    frame = pd.DataFrame({"lat": [1.5, 2], "lon": [3.5, 4], "day": days, "x": [np.inf, np.nan]})
    frame.to_parquet("in.parquet")
    assert run("fit", "in.parquet", "-k", 1, "--latlon", "1,2", "-o", "out.geojson").code == 0
    cells = [[point["properties"][name] for name in ("day", "x")] for point in features("point")]
    assert cells == [["2020-01-02", "inf"], [None, None]]


def test_only_places_make_a_map(run):
    run("fit", "-k", 1, "-o", "out.geojson", stdin="a,b\n1,5\n7,2\n").refused("--latlon")
    assert not Path("out.geojson").exists()
