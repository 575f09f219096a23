"""The rate of false pages, measured against the budget, and what that costs in delay."""

import numpy as np
import pytest

from stallwatch.baselines.counts import Counts
from stallwatch.baselines.episodes import Episodes, Prior
from stallwatch.baselines.surprise import TESTS
from stallwatch.schemas.policy import WEEK
from tests.calibration.traffic import daily, during, flow, paged, steady
from tests.scenarios.harness import configured
from tests.scenarios.world import DAY, HOUR, MINUTE

LEARNING = 2 * DAY
STEP = 5 * MINUTE


def within_budget(pages, budget, weeks):
    """Chance may add two standard deviations to a count."""
    return pages <= budget * weeks + 2 * (budget * weeks) ** 0.5


def drifting(dice, steps):
    """A level that wanders by a factor of two or three, over hours."""
    knots = dice.normal(0, 0.5, steps // 24 + 2)
    return np.exp(np.interp(np.arange(steps) / 24, np.arange(len(knots)), knots))


COUNTS = {
    "independent": lambda dice, n: dice.poisson(0.5, n),
    "clumps": lambda dice, n: (dice.random(n) < 0.15) * dice.geometric(1 / 6, n),
    "heavy clumps": lambda dice, n: (dice.random(n) < 0.1) * dice.lognormal(1.5, 1, n).round(),
    "drifting": lambda dice, n: dice.poisson(3 * drifting(dice, n) * dice.gamma(1, 1, n)),
}


def rises_found(counts, budget):
    test, found = Counts(), set()
    for n, seen in enumerate(counts.tolist()):
        test.add(n * STEP, (n + 1) * STEP, seen)
        if (rise := test.surprising(budget, STEP)) and rise.since > LEARNING:
            found.add(rise.since)
        test.close_if_over((n + 1) * STEP, 150, budget, STEP)
    return len(found)


@pytest.mark.parametrize("budget", [0.1, 5])
@pytest.mark.parametrize("counts", COUNTS.values(), ids=COUNTS)
def test_counts_keep_to_the_whole_budget(counts, budget):
    weeks = 40
    found = rises_found(counts(np.random.default_rng(1), weeks * int(WEEK / STEP)), budget)
    assert within_budget(found, budget, weeks)


def test_a_greater_budget_is_spent():
    counts = COUNTS["heavy clumps"](np.random.default_rng(2), 40 * int(WEEK / STEP))
    assert rises_found(counts, 100) > 3 * rises_found(counts, 0.1)


@pytest.mark.parametrize("budget", [0.1, 5])
@pytest.mark.parametrize(
    "sizes",
    [
        pytest.param(lambda dice, n: dice.exponential(300, n), id="exponential"),
        pytest.param(lambda dice, n: dice.uniform(100, 3000, n), id="uniform"),
        pytest.param(lambda dice, n: dice.lognormal(6, 0.6, n), id="lognormal"),
    ],
)
def test_episodes_keep_to_their_share_of_the_budget(sizes, budget):
    weeks, episodes, prior, over = 100, Episodes(), Prior(300, 1.5, budget), 0
    for hour, size in enumerate(sizes(np.random.default_rng(3), weeks * 168).tolist(), 1):
        over += size > episodes.limit(prior) and hour * HOUR > LEARNING
        episodes.add(hour * HOUR, size, prior)
    assert within_budget(over, budget / TESTS, weeks)


def on_and_off(seed, on, off):
    dice, sending = np.random.default_rng(seed), True

    def arrive(t):
        nonlocal sending
        sending ^= dice.random() < MINUTE / (on if sending else off)
        return 30 * sending

    return arrive


def clumps(seed):
    dice = np.random.default_rng(seed)
    return lambda t: (dice.random() < 0.03) * dice.geometric(1 / 8)


def blips(seed):
    """Two minutes of failures, a few times a day."""
    starts = np.random.default_rng(seed).uniform(0, WEEK, 30) // MINUTE * MINUTE
    return during([(at, 2 * MINUTE) for at in starts], steady(0.5), steady(0.01))


def test_untidy_queues_keep_to_the_default_budget():
    pages, queues = 0, [(30, 3), (15, 8), (60, 12)]
    for seed, (on, off) in enumerate(queues):
        arrive = on_and_off(seed, on * MINUTE, off * MINUTE)
        records = flow(WEEK, arrive, steady(200), fail=blips(seed), die=clumps(seed), seed=seed)
        pages += sum(at > LEARNING for at, _ in paged(records))
    assert within_budget(pages, 0.1, len(queues) * 5 / 7)


def test_a_rise_among_everyday_clumps_is_found_within_ten_minutes():
    die = during([(3 * DAY, HOUR)], steady(6), clumps(5))
    found = paged(flow(3 * DAY + HOUR, steady(300), steady(900), die=die))
    ((at, cause),) = [page for page in found if page[0] > LEARNING]
    assert cause == "dead_letters"
    assert 3 * DAY < at <= 3 * DAY + 10 * MINUTE


def delay_of_a_stop(history, deploys=(), settings=None):
    """The past is sampled seldom, which is quick, and the last two hours every 15 s."""
    serve = during([(history, HOUR), *deploys], steady(0), steady(900))
    end, fine = history + 10 * MINUTE, history - 2 * HOUR
    past = flow(fine, daily(300), serve, step=STEP)
    lately = flow(end - fine, steady(100), lambda t: serve(t + fine), step=15)
    for record in lately:
        record.ts += fine
    ((at, cause),) = paged(past + lately, settings)
    assert cause == "consumers_stopped"
    return at - history


def test_a_queue_that_never_paused_in_a_week_pages_after_a_minute():
    assert delay_of_a_stop(WEEK) == 60


def test_a_young_queue_or_a_stated_pause_waits_for_a_deploy_to_pass():
    assert delay_of_a_stop(3 * DAY) == 150
    assert delay_of_a_stop(WEEK, settings=configured(pause=150)) == 150


def test_one_deploy_that_paused_it_keeps_the_default():
    assert delay_of_a_stop(WEEK, deploys=[(WEEK - HOUR, 45)]) > 60
