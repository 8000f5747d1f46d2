from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from shapebm import ShapeBMError
from shapebm.recognition.attributes import (
    AttributeTable,
    match_attributes,
    read_attributes,
    roc_areas,
)
from tests.recognition.synthetic import topics

PHOTOS = replace(
    topics(3),
    names=np.array(["test/cat/a.jpg", "train/cat/a.jpg", "train/dog/caf\xe9.jpg"]),
    splits=np.array(["test", "train", "train"]),
)


def test_roc_areas_are_scikit_learns_also_with_ties(rng):
    scores, truths = rng.integers(0, 5, (40, 3)).astype(np.float32), rng.random((40, 2)) < 0.3
    expected = [[roc_auc_score(truth, score) for truth in truths.T] for score in scores.T]
    np.testing.assert_allclose(roc_areas(scores, truths), expected)


def test_features_are_matched_without_the_test_split():
    truths = np.array([[1, 1], [0, 1], [1, 1], [0, 1], [1, 1], [0, 1]], bool)
    logits = np.array([[0, 1, 1, 0, 1, 0], [1, 0, 0, 1, 0, 1]], np.float32).T
    attributes = AttributeTable(["odd", "always"], np.arange(6), truths)
    assert match_attributes(logits, attributes, np.arange(6) >= 2) == [("odd", 1, 1.0, 0.0)]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("photo,furry,wet\ncat/a.jpg,1,0\ndog/caf\xe9.jpg,0,1\n", "utf-8"),
        ("photo;furry;wet;\r\n\r\n.\\cat\\a.jpg;TRUE;FALSE;\r\ncaf\xe9;no;yes;", "cp1252"),
        ("photo\tfurry\twet\na\t1\t\ncafe\u0301.jpg\t-1\t1.0e+00", "utf-16"),
        ('"photo", furry, wet\n"a.jpg", 1, 0\ncaf\xe9.jpg, 0, 1\nabsent.jpg, 1, 1', "utf-8-sig"),
    ],
)
def test_tables_are_read_as_spreadsheets_save_them(text, encoding, tmp_path):
    (tmp_path / "train_attributes.csv").write_bytes(text.encode(encoding))
    names, rows, values = read_attributes([tmp_path / "train_attributes.csv"], PHOTOS)
    assert (names, rows.tolist(), values.tolist()) == (["furry", "wet"], [1, 2], [[1, 0], [0, 1]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "needs a heading"),
        ("photo,furry\na,1,1", "line 2 has 3 cells"),
        ("photo,furry\na,0.5", "line 2 has '0.5'"),
        ("photo,furry\nb,1", "lists none of these photos"),
    ],
)
def test_bad_tables_are_refused(text, message, tmp_path):
    (tmp_path / "table.csv").write_text(text)
    with pytest.raises(ShapeBMError, match=message):
        read_attributes([tmp_path / "table.csv"], PHOTOS)
