# Settings at this level apply to every dataset. Paths are relative to this file.
# `aml add NAME PATH` writes an entry below.
datasets:
  demo:
    format: ledger
    path: data/demo/payments.csv
    columns: {id: payment_id, time: time, sender: sender, receiver: receiver, amount: amount, currency: currency,
      label: is_laundering, typology: typology}
    attributes: [channel]
    external_accounts: [CASH]
