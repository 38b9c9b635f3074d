# Settings at this level apply to every dataset. Paths are relative to this file.
# `aml add NAME PATH` writes an entry below.
datasets:
  demo:  # a simulated bank, which `make demo` writes
    format: bookings
    path: data/demo/bookings.csv
    unit: customer
    review_period: month
    columns: {id: booking, payment: reference, time: booked_at, account: account, counterparty: counterparty,
      direction: direction, amount: amount, currency: currency}
    attributes: [channel, country]
    accounts: {path: data/demo/accounts.csv, id: account, aliases: [iban]}
    owners: {path: data/demo/owners.csv, account: account, customer: customer, valid_from: held_from, valid_to: held_to}
    customers: {path: data/demo/kyc.csv, id: customer, valid_from: valid_from,
      attributes: [segment, risk_rating, monthly_turnover]}
    rules: {path: data/demo/rule_alerts.csv, id: customer, active_from: period_from, active_to: period_to,
      scenario: scenario}
    labels: {path: data/demo/outcomes, id: customer, active_from: period_from, active_to: period_to,
      label: outcome, known_at: closed_on}
    illicit_values: [reported]
    licit_values: [cleared]
    split: {test_from: 2024-09-01}
    features: {exchange_rates: {EUR: 1, USD: 0.909091, GBP: 1.176471, SEK: 0.090909}}
    alerts: {budget: 0.04}  # half as many as the rules raise
    # Brief training.
    pretraining: {epochs: 5, anchors_per_epoch: 2048}
    transformer: {epochs: 6, length: 8}
