"""Each case's history as indices into a token table, for the Transformer."""

from aml_pipeline.features.sequences.nodes import node_sequences

__all__ = ["node_sequences"]
