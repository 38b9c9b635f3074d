"""Each case's history as indices into a token table, for the Transformer."""

from aml_pipeline.features.sequences.accounts import account_sequences
from aml_pipeline.features.sequences.nodes import node_sequences
from aml_pipeline.features.sequences.payments import payment_sequences

__all__ = ["account_sequences", "node_sequences", "payment_sequences"]
