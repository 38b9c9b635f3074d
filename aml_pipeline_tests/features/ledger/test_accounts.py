import statistics
from itertools import pairwise

import numpy as np
import pytest

from aml_pipeline.settings.clock import DAY, HOUR
from aml_pipeline_tests.features.ledger import brute_force
from aml_pipeline_tests.features.ledger.brute_force import NAN, divide, links_of, worths
from aml_pipeline_tests.features.ledger.ledgers import (
    OUTSIDE,
    WINDOWS,
    account_cases,
    all_accounts,
    ledger_of,
    plan_for,
    random_payments,
    written,
)

SIDES = (("sent", "out", 1), ("received", "in", 2))


def summary(how, values):
    known = [value for value in values if not np.isnan(value)]
    return how(known) if known else NAN


def own_features(account, payments, new_links, unit):
    found = {}
    for verb, way, end in SIDES:
        own = [p for p in payments if p[end] == account]
        amounts, linking = worths(own), [p for p in own if links_of([p])]
        gaps = [(later.time - earlier.time) / HOUR for earlier, later in pairwise(own)]
        fan = len({(p.sender, p.receiver) for p in linking})
        found |= {
            f"{verb}_count": len(own),
            f"{verb}_sum": sum(amounts),
            f"{verb}_mean_amount": divide(sum(amounts), len(own)),
            f"{verb}_smallest_amount": summary(min, amounts),
            f"{verb}_median_amount": summary(statistics.median, amounts),
            f"{verb}_largest_amount": summary(max, amounts),
            f"{verb}_repeated_amounts": summary(lambda a: len(a) - len(set(a)), amounts),
            f"{verb}_amount_spread": brute_force.spread(own, unit),
            f"{verb}_median fee": summary(statistics.median, [p.fee for p in own]),
            f"{verb}_shortest_gap_hours": summary(min, gaps),
            f"{verb}_median_gap_hours": summary(statistics.median, gaps),
            f"{verb}_longest_gap_hours": summary(max, gaps),
            f"{verb}_per_counterparty": divide(len(linking), fan),
            f"fan_{way}": fan,
            f"new_fan_{way}": len(new_links & links_of(own)),
        }
        for name, length in WINDOWS.items():
            peak = max((sum(0 <= p.time - q.time < length for q in own) for p in own), default=0)
            found |= {
                f"{verb}_peak_{name}": peak,
                f"{verb}_peak_share_{name}": divide(peak, len(own)),
            }
    sent, received = ([p for p in payments if p[end] == account] for end in (1, 2))
    held = [brute_force.hours_since(p.time, received) for p in sent]
    kinds = {
        "round": lambda p: p.amount != 0 and p.amount % 100 == 0,
        "just_under_limit": lambda p: 9_000 <= abs(p.amount) < 10_000,
        "from_outside": lambda p: p.sender == OUTSIDE,
        "to_outside": lambda p: p.receiver == OUTSIDE,
        "self_payment": lambda p: p.sender == p.receiver,
        "channel=app": lambda p: p.channel == "app",
        "channel=branch": lambda p: p.channel == "branch",
        "channel (other)": lambda p: p.channel == "card",
    }
    for name, holds in kinds.items():
        found[f"share_{name}"] = divide(sum(map(holds, sent + received)), len(sent + received))
    return found | {
        "pass_through": divide(found["sent_sum"], found["received_sum"]),
        "gather_scatter": min(found["fan_in"], found["fan_out"]),
        "hold_hours": summary(statistics.median, [h for h in held if h < WINDOWS["6d"] / HOUR]),
    }


def network_features(account, payments, own, max_links):
    first_times = {link[1:]: link[0] for link in sorted(links_of(payments), reverse=True)}
    links = [(time, *pair) for pair, time in first_times.items()]
    found = {}
    for (verb, _, end), group in zip(SIDES, ("payees", "payers"), strict=True):
        mine = [link for link in links if link[end] == account]
        for trait in own[account]:
            values = [own[link[3 - end]][trait] for link in mine]
            found[f"{group}_median_{trait}"] = summary(statistics.median, values)
            found[f"{group}_highest_{trait}"] = summary(max, values)
        shapes = [brute_force.shapes(*link[1:], links, max_links) for link in mine]
        for name in brute_force.shapes("", "", [], max_links):
            how = min if name == "shortest_cycle" else max
            found[f"{verb}_{name}"] = summary(how, [counts[name] for counts in shapes])
    return found


@pytest.mark.parametrize(("seed", "hindsight", "max_links"), [(0, 0, 3), (1, 2 * DAY, 99)])
def test_account_features_equal_a_brute_force_count(seed, hindsight, max_links):
    ledger = ledger_of(random_payments(seed))
    plan, periods = plan_for(ledger, hindsight, max_links), [(0, 2 * DAY), (22 * DAY, 35 * DAY)]
    everything = brute_force.listed(ledger)
    new_links, expected = brute_force.new_links_of(everything), []
    for start, end in periods:
        payments = [p for p in everything if start <= p.time <= end + hindsight]
        accounts = account_cases(ledger, (start, end))["account"]
        own = {a: own_features(a, payments, new_links, plan.money.unit) for a in accounts}
        expected += [own[a] | network_features(a, payments, own, max_links) for a in accounts]
    table = all_accounts(ledger, plan, *periods)
    for name in table.names:
        if not name.startswith(("share_paid in", "share_converted")):
            wanted = [row[name] for row in expected]
            np.testing.assert_allclose(table[name], wanted, rtol=2e-3, atol=1e-6, err_msg=name)


def test_a_period_without_payments_has_counts_but_no_amounts():
    ledger = written((0, "a", "b"))
    table = all_accounts(ledger, plan_for(ledger), (50 * DAY, 60 * DAY))
    assert list(table["sent_count"]) == [0, 0]
    assert np.isnan(table["sent_largest_amount"]).all()
