"""Every feature from its definition, by scanning lists of payments."""

import math
import statistics
from collections import namedtuple
from itertools import permutations

from aml_pipeline.settings.clock import HOUR
from aml_pipeline_tests.features.ledger.ledgers import MEMORY, OUTSIDE, RATES, WINDOWS

Payment = namedtuple("Payment", "time sender receiver amount worth channel fee")
NAN = math.nan


def listed(ledger):
    names = "time", "sender", "receiver", "amount", "currency", "attribute:channel", "attribute:fee"
    return [
        Payment(time, sender, receiver, amount, amount * RATES.get(currency, NAN), *attributes)
        for time, sender, receiver, amount, currency, *attributes in ledger.payments[names].rows()
    ]


def links_of(payments):
    return {
        (p.time, p.sender, p.receiver)
        for p in payments
        if p.sender != p.receiver and OUTSIDE not in (p.sender, p.receiver)
    }


def new_links_of(payments):
    links = links_of(payments)
    return {
        (time, *pair)
        for time, *pair in links
        if not any(other == pair and 0 < time - then <= MEMORY for then, *other in links)
    }


def divide(numerator, denominator):
    return numerator / denominator if denominator > 1e-9 else NAN


def worths(payments):
    return [p.worth for p in payments if not math.isnan(p.worth)]


def logs(payments, unit):
    return [math.log(unit + abs(worth)) for worth in worths(payments)]


def spread(payments, unit):
    values = logs(payments, unit)
    return math.exp(statistics.pstdev(values)) if len(values) > 1 else NAN


def against_the_rest(payment, payments, unit):
    own, values = sum(logs([payment], unit)), logs(payments, unit)
    if math.isnan(payment.worth):
        return NAN
    return math.exp(own - divide(sum(values) - own, len(values) - 1))


def hours_since(time, payments):
    return min(((time - p.time) / HOUR for p in payments if p.time <= time), default=NAN)


def party_features(payment, role, payments, new_links, hindsight, unit):
    def recent(items, window):
        return [item for item in items if -WINDOWS[window] < item[0] - payment.time <= hindsight]

    account, found = getattr(payment, role), {}
    span = {name: length + hindsight for name, length in WINDOWS.items()}
    sent = [p for p in payments if p.sender == account]
    received = [p for p in payments if p.receiver == account]
    for verb, way, own, end in (("sent", "out", sent, 1), ("received", "in", received, 2)):
        count, fan, new = {}, {}, {}
        for w in WINDOWS:
            count[w] = found[f"{verb}_count_{w}"] = len(recent(own, w))
            found[f"{verb}_sum_{w}"] = sum(worths(recent(own, w)))
            fan[w] = found[f"fan_{way}_{w}"] = len({x[1:] for x in links_of(recent(own, w))})
            new[w] = sum(link[end] == account for link in recent(new_links, w))
            found[f"new_fan_{way}_{w}"] = new[w]
        usual = (count["6d"] - count["1d"]) / (span["6d"] - span["1d"]) * span["1d"]
        earlier = [p for p in recent(own, "6d") if p.time < payment.time]
        found |= {
            f"{verb}_usual_count_1d": usual,
            f"{verb}_burst_1d": count["1d"] / (usual + 1),
            f"{verb}_gap_hours": hours_since(payment.time, earlier),
            f"new_fan_{way}_share_6d": divide(new["6d"], fan["6d"]),
            f"new_fan_{way}_usual_3d": (new["6d"] - new["3d"])
            / (span["6d"] - span["3d"])
            * span["3d"],
        }
    own = sent if role == "sender" else received
    for w in WINDOWS:
        found[f"pass_through_{w}"] = divide(found[f"sent_sum_{w}"], found[f"received_sum_{w}"])
        found[f"gather_scatter_{w}"] = min(found[f"fan_in_{w}"], found[f"fan_out_{w}"])
        found[f"amount_spread_{w}"] = spread(recent(own, w), unit)
    found["hold_hours"] = hours_since(payment.time, recent(received, "6d"))
    found = {f"{role}_{name}": value for name, value in found.items()}
    found[f"amount_to_{role}_usual"] = against_the_rest(payment, recent(own, "6d"), unit)
    return dict.fromkeys(found, NAN) if account == OUTSIDE else found


def pair_features(payment, payments, hindsight, unit):
    ends, now = (payment.sender, payment.receiver), payment.time
    seen = [p for p in payments if now - MEMORY <= p.time <= now + hindsight]
    same = [p for p in seen if (p.sender, p.receiver) == ends]
    recent = {w: [p for p in same if p.time > now - length] for w, length in WINDOWS.items()}
    earlier = [p for p in same if p.time < now]
    found = {f"pair_count_{w}": len(recent[w]) for w in WINDOWS} | {
        "pair_sum_6d": sum(worths(recent["6d"])),
        "pair_amount_spread_6d": spread(recent["6d"], unit),
        "pair_amount_to_usual": against_the_rest(payment, recent["6d"], unit),
        "pair_earlier_count": len(earlier),
        "pair_gap_hours": hours_since(now, earlier),
        "pair_reverse_count": sum((p.receiver, p.sender) == ends for p in seen if p not in same),
    }
    return dict.fromkeys(found, NAN) if OUTSIDE in ends else found


def shapes(sender, receiver, links, max_links):
    def followed(account, end):
        own = [link for link in links if link[end] == account]
        kept = [link for link in own if sum(other[0] >= link[0] for other in own) <= max_links]
        return {link[3 - end] for link in kept}

    accounts = {account for link in links for account in link[1:]} | {sender, receiver}
    payees, payers = ({account: followed(account, end) for account in accounts} for end in (1, 2))
    siblings, upstream, downstream, co_payers = (
        side[end] - {sender, receiver} for end in (sender, receiver) for side in (payees, payers)
    )

    def busiest(circle, end):
        return max((sum(link[end] == account for link in links) for account in circle), default=0)

    others = accounts - {sender, receiver}
    cycles = {
        2: sender in payees[receiver] or receiver in payers[sender],
        3: len(downstream & upstream),
        4: sum(a in downstream and b in payees[a] & upstream for a, b in permutations(others, 2)),
        5: any(payees[a] & payers[b] & others for a in downstream for b in upstream - {a}),
    }
    return {
        "shortest_cycle": min((size for size in cycles if cycles[size]), default=NAN),
        "cycles_of_3": cycles[3],
        "cycles_of_4": cycles[4],
        "detours": len(siblings & co_payers),
        "shared_payers": len(upstream & co_payers),
        "shared_payees": len(siblings & downstream),
        "scatter_width": max((len(payers[sink] & siblings) for sink in downstream), default=0),
        "gather_width": max((len(payees[source] & co_payers) for source in upstream), default=0),
        "bipartite_routes": sum(len(payees[account] & siblings) for account in co_payers),
        "sibling_fan_in": busiest(siblings, 2),
        "upstream_fan_out": busiest(upstream, 1),
        "downstream_fan_in": busiest(downstream, 2),
        "sibling_fan_out": busiest(co_payers, 1),
    }


def pattern_features(payment, links, new_links, hindsight, max_links):
    found = {}
    for prefix, chosen, window in (("", links, "3d"), ("new_", new_links, "6d")):
        seen = [x for x in chosen if -WINDOWS[window] < x[0] - payment.time <= hindsight]
        counts = shapes(payment.sender, payment.receiver, seen, max_links)
        found |= {f"{prefix}{name}_{window}": count for name, count in counts.items()}
    return found if links_of([payment]) else dict.fromkeys(found, NAN)
