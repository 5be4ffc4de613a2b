"""Read CSV and TSV."""

from __future__ import annotations

import io
from pathlib import Path

import pandas as pd

from openmeta.data._text import text_blocks


def read_delimited(source: Path | bytes, name: str) -> pd.DataFrame:
    return pd.read_csv(io.StringIO("".join(text_blocks(source, name))), na_values=["?"])
