"""The parts of k-means under limits that only many zones, or odd prices, bring into play."""

import numpy as np
import pytest
from makers import blobs

from bisectkm import kmeans
from bisectkm._base.native import Team
from bisectkm._kmeans.limits.transport import Transport
from bisectkm._rows.data import Data
from bisectkm._rows.priced import PricedCenters, Subset


@pytest.mark.parametrize("seed", range(24))
def test_the_cheapest_centres_are_those_of_a_table(seed):
    rng = np.random.default_rng(seed)
    d, k, n = [1, 2, 3, 4, 5, 70][seed % 6], rng.choice([1, 7, 150]), rng.choice([1, 3, 40])
    # Whole numbers make exact ties, and one far row makes lopsided boxes.
    rows = rng.integers(rng.choice([2, 50]), size=(rng.choice([1, 33, 2500]), d))
    rows[0] = 10**6
    centers, prices = rng.integers(50, size=(k, d)) * 1.0, rng.integers(-300, 300, k) * 1.0
    table = ((rows[:, None] - centers) ** 2).sum(axis=2)
    expected = (table + prices).argsort(axis=1, kind="stable")[:, :n]
    with Team(1 + seed % 2) as team:
        for data in Data(rows), Subset(Data(rows), np.arange(len(rows))):
            found, squares = PricedCenters(centers, team).cheapest(data, n, prices)
            assert (found == expected).all()
            assert (squares == np.take_along_axis(table, expected, 1)).all()


@pytest.mark.parametrize(("price", "low", "high"), [(-1.0, 0, 1), (1.0, 1, 2)])
def test_loads_at_a_limit_are_not_stuck_at_a_price_of_the_wrong_sign(price, low, high):
    with Team(1) as team:
        flow = Transport(2, 2, None, team)
        flow.reset(np.full(2, price))
        flow.offer(np.arange(2, dtype=np.int64), np.int32([[0], [1]]), np.zeros((2, 1)))
        assert flow.solve(low, high, 0, 1000) == 0
        assert flow.prices().tolist() == [0, 0]


@pytest.mark.parametrize("towns", [False, True])
def test_many_zones_are_optimal_by_their_prices(towns):
    """Full zones whose rows all have their least cost plus price: that proves the optimum."""
    rng = np.random.default_rng(0)
    rows = blobs(6000, 2, 30) if towns else rng.random((6000, 2))
    depots = rows[:300] * [0.9, 1]
    fit = kmeans(rows, init=depots, max_iter=0, balanced=True, threads=1)
    assert (fit.sizes == 20).all()
    costs = ((rows[:, None] - depots) ** 2).sum(axis=2) + fit._site_prices
    np.testing.assert_allclose(costs[np.arange(len(rows)), fit.labels], costs.min(1), atol=1e-9)
    assert (fit.predict(rows) == costs.argmin(axis=1)).mean() > 0.999
    again = kmeans(rows, init=depots, max_iter=0, balanced=True, threads=3)
    assert (again.labels == fit.labels).all()
