"""What the name of a column says about it. Patterns are matched against names in snake_case."""

import re

_FROM = "(sender|originator|payer|debtor|remitter|from|source|src|orig|origin)"
_TO = "(receiver|recipient|payee|creditor|beneficiary|bene|to|target|dst|dest|destination)"
_ACCOUNT = "(account|acct|acc|iban|address|wallet|customer|node|party)"
_ID = "(id|no|num|number|ref|reference|key)"
_PAYMENT = "(payment|transaction|tran|trans|txn|tx|transfer)"
_EVENT = rf"({_PAYMENT}|booking|block)"
_CRIME = "(laundering|fraud|sar|suspicious|illicit|aml)"
_CURRENCY = "(currency|ccy)"


def _party(side: str, booked_as: str) -> list[str]:
    # A bare `debit` or `credit` is an amount, so those words count only beside `account`.
    return [
        rf"({side}|{booked_as})_{_ACCOUNT}(_{_ID})?|{_ACCOUNT}_{side}",
        rf"{side}(_{_ID})?",
        rf"name_{side}",
    ]


# Each role's patterns, the surest first.
ROLE_NAMES = {
    "time": [
        rf"({_EVENT}_)?(time_?stamp|date_?time)|(booked|paid)_at|ts|trans_date_trans_time",
        rf"({_EVENT}_)?date",
        rf"({_EVENT}_)?time|(time_)?step|created_at|value_date",
        r"day",
    ],
    "year": ["year"],
    "month": ["month"],
    "day": ["day"],
    "time_of_day": [rf"({_EVENT}_)?time(_of_day)?"],
    "sender": _party(_FROM, "debit"),
    "receiver": _party(_TO, "credit"),
    "card_holder": [rf"(user|customer|client|card_?holder)(_{_ID})?"],
    "card": [rf"card(_{_ID})?|cc_{_ID}"],
    "merchant": [rf"merchant_{_ID}", r"merchant(_name)?", rf"terminal(_{_ID})?"],
    "sender_bank": [rf"{_FROM}_(bank|bic|sort_code)(_{_ID}|_code)?|bank_{_FROM}"],
    "receiver_bank": [rf"{_TO}_(bank|bic|sort_code)(_{_ID}|_code)?|bank_{_TO}"],
    "amount": [
        rf"({_PAYMENT}_)?(amount|amt)(_paid|_sent)?|(paid|sent)_amount",
        r"base_(amount|amt)|value|sum|amount_(eur|usd|gbp)",
    ],
    "amount_received": [r"amount_received|received_amount"],
    "currency": [rf"(({_PAYMENT}|sent|paid)_)?{_CURRENCY}(_code|_sent|_paid)?"],
    "currency_received": [rf"{_CURRENCY}_received|receiv(ed|ing)_{_CURRENCY}"],
    "id": [rf"({_PAYMENT}|booking)_?(id|hash)", rf"{_PAYMENT}_?(no|num|number)", r"id|uuid|hash"],
    "account": [rf"{_ACCOUNT}(_?{_ID})?"],
    "label": [rf"(is_?|{_PAYMENT}_)?{_CRIME}(_flag|_label)?", r"labels?|verdict"],
    "possible_label": [r"class|target|outcome|y"],
    "typology": [rf"typology|({_CRIME}|model|pattern|alert)_type|({_PAYMENT}_)?{_CRIME}_scenario"],
    "known_at": [r"known_at|(reported|confirmed|filed)_(at|on|date)"],
    "active_from": [r"(active|activity)_(from|start)"],
    "active_to": [r"(active|activity)_(to|end)"],
    "part": [r"part|split"],
}

# No list of what to avoid is complete in every language, so attributes come from this list alone.
_ATTRIBUTE = re.compile(
    rf"({_PAYMENT}_)?(type|channel|category)|{_PAYMENT}_(format|method|mode)|use_chip"
    r"|(pos_)?entry_mode|mcc(_code)?|merchant_(category(_code)?|type|country)"
    rf"|({_FROM}|{_TO})_bank_(country|location)"
)
_OBJECTIONS = {
    "they may describe protected traits": (
        r"gender|birth|ethnic|religio|nationalit|citizen|marital|disabilit|pregnan|surname"
        r"|(first|last|given|family|full)name"
        r"|(^|_)(sex|male|female|age|dob|yob|born|race|caste|faith|language|names?)($|_|\d)"
        r"|^(first|last)$"
    ),
    "they may give the label away": (
        r"launder|fraud|suspici|illicit|label|typolog|pattern|alert|flag|verdict|investigat|review"
        r"|outcome|report|confirm|scenario|score|risk|status|anomal|chargeback|blocked"
        r"|(^|_)(is_?)?(sar|str|aml|ml|class|case|target|model|rule|y)($|_)"
    ),
    "they may be ids or times": (
        rf"(^|_)(id|uuid|guid|hash|index|row|seq|unnamed|iban|timestamp|datetime|date|time)($|_)"
        rf"|(^|_)({_ID}|nr|{_ACCOUNT}|step|at|ts|epoch|year|month|week|day|hour|minute)$"
        rf"|({_PAYMENT}|{_ACCOUNT}|user)id$"
    ),
}


def best_named(role: str, names: list[str]) -> list[str]:
    """Those of `names` that match the role's surest pattern. Several mean that it is a tie."""
    for pattern in ROLE_NAMES[role]:
        if matching := [name for name in names if re.fullmatch(pattern, snake_case(name))]:
            return matching
    return []


def is_usual_attribute(name: str) -> bool:
    """Whether the name is that of a category which describes the payment itself."""
    return bool(_ATTRIBUTE.fullmatch(snake_case(name)))


def suggests_selection(file_name: str) -> bool:
    """Whether a file's name says that it holds only the alerted or the illicit rows."""
    return bool(re.search(rf"(^|_)({_CRIME}|alert(ed)?|flagged)s?($|_)", snake_case(file_name)))


def objection(name: str) -> str | None:
    """Why a model should not learn from columns of such a name, if there is a reason."""
    reasons = (why for why, pattern in _OBJECTIONS.items() if re.search(pattern, snake_case(name)))
    return next(reasons, None)


def snake_case(name: str) -> str:
    """`sourceNodeId` and `Source node-ID` as `source_node_id`."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))
    return "_".join(words).lower()
