import logging
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def write(tmp_path):
    def write(content, name="edges.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def notices(caplog):
    logger = logging.getLogger("kgtoolkit")
    logger.addHandler(caplog.handler)
    with caplog.at_level(logging.INFO, "kgtoolkit"):
        yield caplog
    logger.removeHandler(caplog.handler)


@pytest.fixture
def facts():
    return [
        ["Ana", "knows", "Bo"],
        ["Bo", "knows", "Cy, Jr."],
        ["Cy, Jr.", "lives in", "São Paulo"],
        ["Ana", "lives in", "São Paulo"],
        ["Bo", "lives in", 'The "Bay"'],
        ["Cy, Jr.", "knows", "Ana"],
    ]


@pytest.fixture
def frame(facts):
    return pd.DataFrame(facts, columns=["head", "relation", "tail"])


@pytest.fixture
def network():
    """About 2,000 facts among 300 entities, each linked to near neighbours on a ring."""
    rng = np.random.default_rng(0)
    heads = rng.integers(300, size=2200)
    rows = zip(heads, rng.integers(4, size=2200), (heads + rng.integers(1, 12, size=2200)) % 300, strict=True)
    named = sorted({(f"e{head}", f"r{relation}", f"e{tail}") for head, relation, tail in rows})
    return pd.DataFrame(named, columns=["head", "relation", "tail"])


@pytest.fixture
def benchmarks():
    if not os.environ.get("KGTOOLKIT_DATA"):
        pytest.skip("KGTOOLKIT_DATA is not set")
    return Path(os.environ["KGTOOLKIT_DATA"])


@pytest.fixture
def samples(benchmarks):
    if not (folder := benchmarks.parent / "samples").is_dir():
        pytest.skip("no samples beside KGTOOLKIT_DATA")
    return folder
