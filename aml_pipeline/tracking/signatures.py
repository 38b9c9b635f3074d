"""A registered model's signature. Without one, MLflow's server reads a CSV's 007 as 7."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from mlflow.models import ModelSignature
from mlflow.types.schema import AnyType, ColSpec, Schema

from aml_pipeline.errors import UserError
from aml_pipeline.model.records import CARD
from aml_pipeline.model.summaries import ModelRecord
from aml_pipeline.settings.sources import column_key

if TYPE_CHECKING:
    from aml_pipeline.model.card import Card

_ANSWER = {"case_id": "string", "score": "double", "flagged": "boolean", "reason": "string"}


def signature_of(model: ModelRecord) -> ModelSignature | None:
    """Only text has a type and no column is required, so the model's own reader judges the rest."""
    from aml_pipeline.model.card import Card
    from aml_pipeline.model.input_columns import input_columns

    card = Card(**model.json(CARD))
    columns = input_columns(card)
    if not columns:
        return None
    # MLflow drops any column that it cannot match letter for letter.
    by_key = {column_key(name): is_text for name, is_text in columns.items()}
    for name in _names_in_files(card, list(model.summary["sources"])):
        if column_key(name) in by_key:
            columns[name] = by_key[column_key(name)]
    inputs = [
        ColSpec("string" if is_text else AnyType(), name, required=False)
        for name, is_text in columns.items()
    ]
    outputs = [ColSpec(kind, name, required=name == "case_id") for name, kind in _ANSWER.items()]
    return ModelSignature(Schema(list(inputs)), Schema(list(outputs)))


def _names_in_files(card: "Card", paths: list[str]) -> list[str]:
    """The columns of the files that the model was trained on, where those are still there.

    The first and the last few stand for all, since opening a packed file means unpacking it.
    """
    from aml_pipeline.sources.files import find_tables
    from aml_pipeline.sources.raw_table import column_names

    source, names = card.trained_source(), []
    for path in dict.fromkeys(paths[:1] + paths[-3:]):
        with suppress(UserError):
            names += column_names(find_tables(Path(path))[0], source)
    return names
