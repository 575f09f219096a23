"""What becomes a habit, what never does, and what still pages."""

import numpy as np
import pytest

from stallwatch.schemas.records import Form
from stallwatch.series.queue import habits
from tests.calibration.traffic import QUEUE, daily, during, flow, paged, steady
from tests.scenarios.harness import configured, incidents, pages
from tests.scenarios.world import DAY, EPOCH, HOUR, MINUTE, sample

STOPPED = steady(0)


def rounds(period):
    return lambda t: 40 * period / MINUTE * (t % period < MINUTE)


def batches(period, jobs):
    return lambda t: jobs * (t % period == 10 * MINUTE)


def learned(records):
    sentences = []
    incidents(records, tap=lambda state, policy: sentences.append((state.history, policy)))
    return habits.sentence(*sentences[-1])


@pytest.mark.parametrize("minutes", [7, 40, 180])
def test_a_scheduled_consumer_pages_once_at_first_and_then_only_for_a_missed_round(minutes):
    period = minutes * MINUTE
    serve = during([(12 * period, 2 * period)], STOPPED, rounds(period))
    first, missed = paged(flow(16 * period, steady(20), serve))
    assert first[0] < period
    assert 12 * period < missed[0] <= 12.5 * period + 3 * MINUTE
    assert missed[1] == "consumers_stopped"


def test_missed_rounds_teach_nothing():
    outages = [(hour * HOUR, HOUR) for hour in (10, 15, 22, 31)]
    found = paged(flow(34 * HOUR, steady(20), during(outages, STOPPED, rounds(HOUR))))
    assert len({at % HOUR for at, _ in found[1:]}) == 1
    assert len(found) == 5


def test_a_long_wait_is_told_once_with_its_setting():
    records = flow(DAY, steady(20), rounds(HOUR))
    (told,) = [m for m in incidents(records) if m.cause == "long_wait" and m.status == "opened"]
    assert told.severity == "info"
    assert "objective" in told.summary
    assert learned(records).startswith("Waits up to 59 min; its consumer runs every 60 min")


@pytest.mark.parametrize("setting", [{"objective": 600}, {"pause": 150}])
def test_what_a_person_set_beats_a_habit(setting):
    messages = incidents(flow(12 * HOUR, steady(20), rounds(HOUR)), configured(**setting))
    paging = [m for m in messages if m.severity != "info"]
    assert paging[-1].status != "resolved"


@pytest.mark.parametrize("gaps", [(20, 20, 20), (30, 400, 1500), (1440, 1440, 1440)])
def test_the_fourth_outage_pages_as_early_as_the_first(gaps):
    starts = (np.cumsum([60, *gaps]) * MINUTE).tolist()
    serve = during([(at, 8 * MINUTE) for at in starts], STOPPED, steady(600))
    found = paged(flow(starts[-1] + HOUR, steady(60), serve))
    assert [at - start for (at, _), start in zip(found, starts, strict=True)] == [180] * 4


def test_nightly_maintenance_is_learned_and_the_same_stop_at_noon_still_pages():
    stops = [(day * DAY + 2 * HOUR, 20 * MINUTE) for day in range(6)] + [(5.5 * DAY, 20 * MINUTE)]
    found = paged(flow(5.6 * DAY, steady(60), during(stops, STOPPED, steady(600)), step=120))
    assert [at // (DAY / 2) / 2 for at, _ in found] == [0, 1, 2, 3, 5.5]


def test_a_cold_start_is_learned_but_excuses_no_stop_in_mid_flow():
    wakes = [(hour * HOUR + hour**2 * 2 * MINUTE % 1500, 6 * MINUTE) for hour in range(1, 12)]
    busy = (13 * HOUR, 2 * HOUR)
    cold = [(at, 4 * MINUTE) for at, _ in [*wakes, busy]]
    serve = during([*cold, (14 * HOUR, HOUR)], STOPPED, steady(300))
    found = paged(flow(15 * HOUR, during([*wakes, busy], steady(30), STOPPED), serve))
    assert [at // HOUR for at, _ in found[:-1]] == [1, 2]
    assert found[-1] == (14 * HOUR + 180, "consumers_stopped")


def test_batches_are_a_habit_only_at_full_speed():
    serve = during([(8 * HOUR, HOUR)], steady(30), steady(100))
    found = paged(flow(10 * HOUR, batches(HOUR, 1500), serve))
    assert [at // HOUR for at, _ in found] == [0, 1, 8]
    assert found[-1][0] <= 8 * HOUR + 20 * MINUTE


def test_backlogs_of_slowed_workers_never_become_a_habit():
    slow = [(hour * HOUR, 30 * MINUTE) for hour in (2, 5, 9, 14)]
    found = paged(flow(16 * HOUR, steady(60), during(slow, steady(20), steady(200))))
    assert len(found) == 4
    assert np.ptp([at % HOUR for at, _ in found]) <= MINUTE


def test_a_batch_that_does_not_come_pages():
    arrive = during([(30 * HOUR, 2 * HOUR)], STOPPED, batches(2 * HOUR, 200))
    ((at, cause),) = paged(flow(34 * HOUR, arrive, steady(300)))
    assert (cause, at // HOUR) == ("producers_stopped", 30)


def test_batches_that_keep_office_hours_are_not_missed_at_night():
    office = [(day * DAY + 9 * HOUR, 8 * HOUR) for day in range(4)]
    assert not paged(flow(4 * DAY, during(office, batches(HOUR, 200), STOPPED), steady(300)))


NOON = 2.5 * DAY


@pytest.mark.parametrize(
    ("left", "within"),
    [
        pytest.param(lambda t: max(0, 1 - t / (2 * HOUR)), 2 * HOUR, id="a fade"),
        pytest.param(lambda t: 0.15, 20 * MINUTE, id="a deep drop"),
    ],
)
def test_arrivals_that_fall_away_page(left, within):
    arrive = during([(NOON, DAY)], lambda t: daily(300)(t) * left(t - NOON), daily(300))
    ((at, cause),) = paged(flow(NOON + 3 * HOUR, arrive, steady(900), step=120))
    assert cause == "producers_stopped"
    assert NOON < at <= NOON + within


def test_a_quiet_day_pages_nobody():
    arrive = during([(2 * DAY, DAY)], daily(120), daily(300))
    assert not paged(flow(3 * DAY, arrive, steady(900), step=300))


def test_a_queue_that_gets_a_little_worse_each_day_is_told():
    def arrive(t):
        return 300 * 1.03 ** (t / DAY) * (t % DAY == 2 * HOUR)

    messages = incidents(flow(31 * DAY, arrive, steady(60), step=600))
    told = [m for m in messages if m.cause == "slow_decline" and m.status == "opened"]
    assert 14 <= (told[0].at.timestamp() - EPOCH) / DAY <= 28
    assert len(told) <= 2


def test_batches_that_only_vary_are_no_decline():
    sizes = np.random.default_rng(4).lognormal(5.7, 0.4, 31)
    records = flow(
        31 * DAY, lambda t: sizes[t // DAY] * (t % DAY == 2 * HOUR), steady(60), step=600
    )
    assert "slow_decline" not in {message.cause for message in incidents(records)}


@pytest.mark.parametrize("seed", range(3))
def test_a_depth_that_is_only_noise_is_no_trend(seed):
    depths = np.random.default_rng(seed).integers(0, 400, 1500)
    assert not paged([sample(QUEUE, n * MINUTE, "waiting", d) for n, d in enumerate(depths)])


def test_a_stranded_message_pages_long_before_it_expires():
    records = []
    for t in range(0, 6 * HOUR, 5 * MINUTE):
        records += [sample(QUEUE, t, s, 100, Form.COUNT) for s in ("arrived", "succeeded")]
        records += [sample(QUEUE, t, "waiting", 2 * (t > HOUR))]
        records += [sample(QUEUE, t, "oldest_age", max(0, t - HOUR))]
    (page,) = pages(incidents(records))
    assert (page.cause, page.severity) == ("poison_job", "warning")
    assert page.at.timestamp() - EPOCH == 3 * HOUR


def test_one_bad_afternoon_is_no_habit_five_days_later():
    stops = [(at * MINUTE, 20 * MINUTE) for at in (120, 170, 260, 300, 410, 470, 6 * 1440)]
    found = paged(flow(6.1 * DAY, steady(60), during(stops, STOPPED, steady(600)), step=120))
    assert found[-1] == (6 * DAY + 240, "consumers_stopped")


def test_a_consumer_that_keeps_office_hours_is_learned():
    office = [(day * DAY + 8 * HOUR, 10 * HOUR) for day in range(8)]
    serve = during(office, lambda t: 3000 * (t % 1800 == 0), STOPPED)
    assert max(at for at, _ in paged(flow(8 * DAY, steady(5), serve, step=300))) < 5 * DAY


def test_a_nightly_clump_of_dead_letters_is_learned():
    records = flow(9 * DAY, steady(50), steady(99), die=lambda t: 20 * (t % DAY == HOUR), step=300)
    assert [at // DAY for at, _ in paged(records)] == [0, 1, 2, 3]


def weekday_batches(missed):
    return lambda t: 200 * (t % DAY == 2 * HOUR and t // DAY % 7 < 5 and t // DAY != missed)


def test_a_weekday_batch_that_fails_on_a_monday_pages_and_no_weekend_does():
    ((at, cause),) = paged(flow(16 * DAY, weekday_batches(14), steady(300), step=600))
    assert (cause, at // DAY) == ("producers_stopped", 14)


def test_a_gap_in_the_data_excuses_only_a_batch_that_was_due_in_it():
    records = flow(5 * DAY, weekday_batches(4), steady(300), step=300)
    for gap, days in ((3.5 * DAY, [4]), (4 * DAY + 1.5 * HOUR, [])):
        kept = [record for record in records if not 0 < record.ts - EPOCH - gap < HOUR]
        assert [at // DAY for at, _ in paged(kept)] == days


def test_arrivals_that_never_resume_are_not_said_to_have_recovered():
    arrive = during([(NOON, 9 * DAY)], STOPPED, daily(300))
    last = incidents(flow(6 * DAY, arrive, steady(900), step=600))[-1]
    assert (last.status, last.facts["resolution"]) == ("resolved", "noted")


def test_workers_that_crawl_page_anew_beside_old_dead_letters():
    serve = during([(3 * HOUR, HOUR)], steady(1), steady(200))
    records = flow(4 * HOUR, steady(50), serve, die=lambda t: 2 * (t > HOUR))
    assert [at for at, _ in paged(records)][1:] == [3 * HOUR + 180]


def test_an_objective_spares_a_scheduled_consumer_its_first_pages():
    assert not paged(flow(12 * HOUR, steady(20), rounds(HOUR)), configured(objective=2 * HOUR))
