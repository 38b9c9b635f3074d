"""What the name of a column says about it. Patterns are matched against names in snake_case."""

import re

_FROM = "(sender|originator|payer|debtor|remitter|from|source|src|orig|origin)"
_TO = "(receiver|recipient|payee|creditor|beneficiary|bene|to|target|dst|dest|destination)"
_ACCOUNT = "(account|acct|acc|iban|address|wallet|customer|node|party)"
_ID = "(id|no|num|number|ref|reference|key)"
_PAYMENT = "(payment|transaction|tran|trans|txn|tx|transfer)"
_EVENT = rf"({_PAYMENT}|booking|posting|block)"
_CRIME = "(laundering|fraud|sar|suspicious|illicit|aml)"
_OTHER = "(counter_?party|cpty|cp|contra|counter|other|partner)"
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
        rf"({_EVENT}_)?(time_?stamp|date_?time)|(booked|paid|posted)_at|ts|trans_date_trans_time",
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
    "known_at": [r"known_at|(reported|confirmed|filed|closed|decided)_(at|on|date)"],
    "active_from": [r"(active|activity|period)_(from|start)"],
    "active_to": [r"(active|activity|period)_(to|end)"],
    "part": [r"part|split"],
    # These are the roles of bookings, and of the tables beside them.
    "booking_id": [rf"(booking|entry|posting|line)_?{_ID}", r"id|uuid|booking"],
    "reference": [rf"{_PAYMENT}_?{_ID}|end_to_end_id|uetr", r"ref|reference"],
    "booked_account": [rf"(own_)?(account|acct|acc)(_?{_ID})?", r"(own_|account_)?iban"],
    "counterparty": [rf"{_OTHER}_(account|acct|acc|iban)(_{_ID})?", rf"{_OTHER}(_{_ID})?"],
    "direction": [r"direction|d_?c(_flag|_ind(icator)?)?|dr_?cr|cr_?dr|debit_credit|cdt_dbt_ind"],
    "debit": [r"(debits?|withdrawals?)(_amount|_amt)?|(money|paid|amount)_out|soll"],
    "credit": [r"(credits?|deposits?)(_amount|_amt)?|(money|paid|amount)_in|haben"],
    "customer": [rf"(customer|cust|client|holder|owner|party)(_?{_ID})?"],
    "valid_from": [r"(valid|effective|held)_(from|since)|since|as_of"],
    "valid_to": [r"(valid|effective|held)_(to|until)|until"],
    "scenario": [rf"(scenario|rule)(_name|_{_ID})?"],
}

# No list of what to avoid is complete in every language, so attributes come from this list alone.
_ATTRIBUTE = re.compile(
    rf"({_PAYMENT}_)?(type|channel|category)|{_PAYMENT}_(format|method|mode)|use_chip"
    r"|(pos_)?entry_mode|mcc(_code)?|merchant_(category(_code)?|type|country)"
    rf"|({_FROM}|{_TO})_bank_(country|location)|{_OTHER}_country"
)
_CUSTOMER_ATTRIBUTE = re.compile(
    r"(customer_|client_)?(segment|type|category)|(kyc_)?risk_(rating|class|level|category)"
    r"|(expected_|declared_)?(monthly_|annual_)?(turnover|income)|industry|sector|legal_form"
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


def is_usual_customer_attribute(name: str) -> bool:
    """Whether the name is that of what a bank records of a customer's business and risk."""
    return bool(_CUSTOMER_ATTRIBUTE.fullmatch(snake_case(name)))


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
