"""The names of the checks. Dagster loads this to declare them, so it imports nothing heavy."""

_LABEL_RULES = {
    "known_label_values": "Every label reads as illicit, licit or unknown.",
    "consistent_labels": "No two verdicts contradict each other without dates that decide.",
}
GRAPH_RULES = {
    "not_empty": "There are nodes and edges.",
    "schema": "Every row has the declared columns, with a readable id, time and part.",
    "unique_ids": "No id occurs twice, or under nodes.per_time, with two values at one time.",
    "finite_features": "Every feature is a finite number, or missing.",
    "edges_join_known_nodes": "Both ends of every edge are nodes.",
    "edges_meet_in_time": "Under nodes.per_time, nearly every edge links two cases.",
    **_LABEL_RULES,
    "labels_name_known_nodes": "Every label belongs to a node, and covers one of its cases.",
}
LEDGER_RULES = {
    "not_empty": "There are payments.",
    "readable_rows": "No more rows are unreadable than max_bad_rows allows.",
    "schema": "Every payment has an id, a time, a sender and a receiver.",
    "unique_ids": "No payment id occurs twice.",
    "little_is_held": "Admission holds back no more than a tenth of the payments.",
    "finite_amounts": "Every amount is a finite number.",
    "plausible_times": "No date is a placeholder, decades away from the others.",
    **_LABEL_RULES,
    "ordered_label_dates": "No activity ends before it begins, and no verdict predates a payment.",
    "labels_match_ledger": "Labels name payments, accounts or customers as the ledger does.",
    "one_id_per_account": "No two account ids differ only in case, unless account_case is set.",
    "one_account_per_id": "Senders and receivers are not two kinds of party, numbered alike.",
    "external_accounts_occur": "Each of external_accounts is a sender or a receiver.",
}
RULE_ALERT_RULES = {
    "readable_rule_alerts": "Every alert of the rules has an id, and dates that are in order.",
    "rule_alerts_name_known_ids": "No alert names an unknown party, or misspells an id.",
    "rule_alerts_meet_cases": "Some alerts are about a case. The others are named.",
}
SPLIT_RULES = {"both_classes": "What is trained on holds licit and illicit labels."}
LEDGER_SPLIT_RULES = {
    **SPLIT_RULES,
    "no_label_leak": "No declared attribute gives the label away.",
}
ADMISSION_RULES = {
    "readable_files": "Every file can be read, and has the declared columns.",
    "same_conventions": "Every file writes its dates and its currency sign as the earlier ones do.",
    "meets_expectations": "No file misses a critical expectation of the dataset's own suite.",
    "readable_rows": "No more rows are unreadable than max_bad_rows allows.",
    "plausible_dates": "No gap longer than max_gap parts a payment from the ledger.",
    "unique_ids": "No file has one id on two different payments.",
    "no_reused_ids": "A payment with a known id looks like the one that it corrects.",
    "known_currencies": "Every payment is in a currency that has an exchange rate.",
    "known_accounts": "Every booking is on an account that the table of accounts has.",
    "same_accounts": "No account that the ledger knows comes in another case, or with other zeros.",
}
# Both admission and validation check these, where a dataset has accounts, owners or customers.
PARTY_RULES = {
    "readable_parties": "Accounts, owners and customers can be read, and no dates run backwards.",
    "one_account_per_alias": "No id or alias names two accounts.",
    "one_row_per_date": "No two rows of one customer hold at the same time.",
    "owners_hold_own_accounts": "Every row of owners names one of the bank's accounts.",
    "accounts_match_ledger": "Payments name the bank's accounts as its table spells them.",
    "accounts_have_holders": "Under unit: customer, an own account has a holder at each payment.",
    "customers_match_owners": "Owners and customers spell their ids alike.",
}
# What the other rules hold cannot be read or scored as it is.
ADMISSIBLE_RULES = [
    *("same_conventions", "meets_expectations", "plausible_dates"),
    *("unique_ids", "no_reused_ids", "known_accounts", "same_accounts"),
]
# These only warn, since every booking that they name still counts.
SIDE_RULES = {
    "sides_meet": "Each side of an internal payment finds the other within pairing_window.",
    "sides_agree": "The two bookings of one reference agree on their accounts and amount.",
    "sides_join": "Where two sides are booked apart, the first names the second's account.",
}
ARRIVAL_RULES = {
    "no_stray_dates": "No few rows are dated long after all others. They wait unscored.",
    "corrections_apply": "No corrections are ignored, for their file's name or their model's age.",
}
VOLUME_RULES = {
    "no_missing_periods": "No period that usually has rows is empty.",
    "full_look_back": "The ledger reaches as far back as each period's scores look.",
    "usual_volume": "No period has far fewer rows than usual.",
}
DRIFT_RULES = {
    "feature_drift": "No features, channels or new accounts are unlike every period in training.",
    "score_drift": "The scores are distributed as in training.",
    "missingness": "No feature is missing much more or less often than in training.",
}
PERFORMANCE_RULES = {
    "performance_holds": "On newly mature labels, issued scores rank about as in the test."
}
