# Settings at this level apply to every dataset. Paths are relative to this file.
# `aml add NAME PATH` writes an entry below.
datasets:
  demo:  # a simulated bank, which `make demo` writes
    format: ledger
    path: data/demo/payments.csv
    columns: {id: payment_id, time: time, sender: sender, receiver: receiver, amount: amount, currency: currency,
      label: is_laundering, typology: typology}
    attributes: [channel]
    external_accounts: [CASH]
    features.exchange_rates: {EUR: 1, USD: 0.909091, GBP: 1.176471, SEK: 0.090909}
    label_ratios: [0.25, 1.0]
    # Brief training and windows that suit two months of data.
    features: {windows: [1d, 3d, 7d]}
    pretraining: {epochs: 10}
    transformer: {epochs: 10, length: 8}
