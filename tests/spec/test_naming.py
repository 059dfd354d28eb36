import re

import pytest

from pytest_fcl.spec.naming import slug_of


@pytest.mark.parametrize(
    ("text", "slug"),
    [
        ("Farmers and Warriors", "farmers-and-warriors"),
        ("The café’s Straße is 80% full.", "the-cafes-strasse-is-80-full"),
        (
            "The Dragon is attacked at least once in the first 15 steps.",
            "the-dragon-is-attacked-at-least-ih7rnc",
        ),
        ("Дракон побеждён.", "constraint-2mqpte"),
    ],
)
def test_slugs_stay_as_they_are(text, slug):
    assert slug_of(text, "constraint") == slug


def test_distinct_sentences_get_distinct_short_slugs():
    texts = [f"The same long start stands before each of the numbers: {n}." for n in range(500)]
    texts += [
        "x < 3",
        "x > 3",
        "龙被击败",
        "龙被攻击",
        "हर किसान",
        "हर कसान",
        "x" * 99,
        "...",
        "../a",
    ]
    slugs = {slug_of(text, "constraint") for text in texts}
    assert len(slugs) == len(texts)
    assert all(re.fullmatch(r"[a-z0-9][a-z0-9-]{,39}", slug) for slug in slugs)
