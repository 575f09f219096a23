from math import comb, exp, factorial, log

import pytest

from stallwatch.baselines.schedule import period_of
from stallwatch.baselines.season import SLOT, Season
from stallwatch.baselines.surprise import count_surprise, share_surprise

DAY = 86400


@pytest.mark.parametrize("seen", [8, 15, 40])
def test_surprise_never_overstates_how_rare_a_count_is(seen):
    poisson = sum(exp(-4) * 4**n / factorial(n) for n in range(seen, 150))
    clumped = sum(comb(n + 1, n) * (1 / 3) ** 2 * (2 / 3) ** n for n in range(seen, 400))
    binomial = sum(comb(50, n) * 0.08**n * 0.92 ** (50 - n) for n in range(seen, 51))
    for surprise, chance in [
        (count_surprise(seen, 4), poisson),
        (count_surprise(seen, 4, clump=3), clumped),
        (share_surprise(seen, 50, 0.08), binomial),
    ]:
        assert -log(chance) - 4 < surprise <= -log(chance)


@pytest.mark.parametrize(
    ("times", "period"),
    [
        ([0, 420, 840, 1260, 1680], 420),
        ([0, 420, 840, 1680, 2100, 2520], 420),
        ([0, 420, 840, 1260], 0),
        ([0, 300, 1000, 1400, 2900], 0),
        ([0, DAY, 2 * DAY], DAY),
    ],
)
def test_periods(times, period):
    assert period_of(times, resolution=30) == period


@pytest.mark.parametrize("rate", [0, 1 / DAY, 0.3, 45, 5e6])
def test_a_season_keeps_any_rate_to_a_part_in_a_thousand_and_leaves_out_bursts(rate):
    season = Season()
    for end in range(DAY + 300, 3 * DAY, 300):
        season.learn(end, 300, 300 * rate + 1e9 * (end % SLOT == 0))
    assert season.floors(0, 2, (1, 7)) == [pytest.approx(rate, rel=1e-3)]
