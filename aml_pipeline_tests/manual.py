"""The manual's examples, so that tests run what it prints."""

import re
from pathlib import Path

CHECKOUT = Path(__file__).parents[1]


def example(page, holding):
    blocks = re.findall(r"```\w+\n(.*?)```", (CHECKOUT / "docs" / page).read_text(), re.DOTALL)
    (found,) = (block for block in blocks if holding in block)
    return found
