"""Measurements are used, ids are left out, and the user hears of a doubtful choice."""

import json

import pytest

DISTINCT, REPEATED, FLAGS = [5, 3, 4, 9, 1], [5, 3, 3, 9, 1], [0, 1, 1, 0, 1]


def summary(run, content, *flags):
    outcome = run("fit", "-k", 1, "--json", *flags, stdin=content)
    assert outcome.code == 0, outcome.err
    return json.loads(outcome.err)


def is_used(run, name, cells):
    content = f"{name},v\n" + "".join(f"{cell},{i * i}.5\n" for i, cell in enumerate(cells))
    return len(summary(run, content)["columns"]) == 2


@pytest.mark.parametrize(
    ("names", "cells"),
    [
        ("CustomerID CustomerID2 userid itemid photoid ID_cliente zipcode UserIDs", REPEATED),
        ("storenum store_nbr InvoiceNo account_number date timestamp", REPEATED),
        ("ordernum No index orderkey mid __index_level_0__", DISTINCT),
        ("store_id cluster", FLAGS),
        ("id", [5, "A7", 4, 9, 1]),
        ("n row", range(1, 6)),
        ("customer", range(1001, 1031)),
        ("shop", ["007074", 12, 4, 9, 1]),
        ("shop", [*range(90_000, 10_000, -20), "02134"]),
        ("note", [""] * 5),
    ],
)
def test_ids_are_left_out(run, names, cells):
    assert [name for name in names.split() if is_used(run, name, cells)] == []


@pytest.mark.parametrize(
    ("names", "cells"),
    [
        ("paid citric_acid lines_of_code price_index humid bid num_phone", DISTINCT),
        ("education-num NO key room_number", REPEATED),
        ("has_phone phone has_id is_valid", FLAGS),
        ("age level", range(20, 50)),
        ("x age hour depth_m", range(24)),
        ("year", range(1990, 2020)),
        ("ID", [1.5, 2.25, 3, 4, 5]),
    ],
)
def test_measurements_are_used(run, names, cells):
    assert [name for name in names.split() if not is_used(run, name, cells)] == []


@pytest.mark.parametrize(
    "cell", ["[0.5, 1, 2]", "0.5 1.5 2", "POINT (3.5 4.25)", "1:0.5 7:2", "a=1;b=2", "1 2 " * 4]
)
def test_most_numbers_are_never_left_out_as_text(run, cell):
    content = "n,packed\n" + "".join(f'{n},"{cell}"\n' for n in REPEATED)
    run("fit", "-k", 1, stdin=content).refused("line 2", "'packed'", "--exclude")
    assert summary(run, content, "--exclude", "packed")["columns"] == ["n"]


@pytest.mark.parametrize(
    "cell", ["2024-01-02 10:30:00", "9:45", "1.2.2024", "(555) 123 4567", "10.0.0.1", "12 Elm St."]
)
def test_dates_and_addresses_are_only_text(run, cell):
    content = "n,a,b\n" + "".join(f"{n},{cell},{cell}\n" for n in REPEATED)
    assert summary(run, content)["columns"] == ["n"]


@pytest.mark.parametrize(
    "names", ["lon,lat", "Longitude,Latitude", "pickup_lng,pickup_lat", "decimalLongitude,b"]
)
def test_positions_whose_names_are_swapped(run, names):
    content = names + "\n10.5,50\n11,48.5\n"
    right = ",".join(names.split(",")[::-1])
    run("fit", "-k", 1, "--latlon", names, stdin=content).refused("swapped", f"--latlon {right}")
    assert run("fit", "-k", 1, "--latlon", right, stdin=content).code == 0
