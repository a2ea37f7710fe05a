"""Fuzzing the parsers: whatever they are given, they read it faithfully or refuse it cleanly."""

import contextlib
import json
import random
import re
import warnings

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import selector_core as ks
from selector_core.registry import installed
from selector_core.tuning import lookup, store

from .drawn import drawn_problem
from .helpers import AVX2

NUMBERS = "0 1 -1 2 3 16 2147483647 2147483648 999999999999999999 1e400 nan inf -inf 0.5 1e-320 1_0 ٣ ²"
WORDS = "f16 f64 u8 i32 byxf_af32 bfzyx_f16 strided yxfb same full"
FIELDS = " out=", " bias", " residual", " quant", " act=", " local", " transposed", " training"
PIECES = [*NUMBERS.split(), *WORDS.split(), *FIELDS, *':=,x+;()*/po\\"\x00\ufffd \n', ""]


def mutated(line, rng):
    words = re.findall(r"\d+|[a-z_]+|.", line)
    for _ in range(rng.choice([1, 1, 2, 4])):
        at = rng.randrange(len(words))
        words[at : at + rng.choice([0, 1, 1, 1, 3])] = [rng.choice(rng.choice([PIECES, words]))]
    return "".join(words)


@pytest.mark.parametrize("operation", installed().operations)
def test_lines_and_their_mutations(operation, form_seed):
    rng = random.Random(form_seed)
    for _ in range(40):
        params = drawn_problem(operation, rng)[0]
        assert ks.parse(str(params)) == params
        for line in (mutated(str(params), rng) for _ in range(20)):
            try:
                other = ks.parse(line)
            except ValueError, TypeError:
                continue
            assert ks.parse(str(other)) == other, line


@given(st.sampled_from(list(installed().operations)), st.text())
def test_any_text_as_a_line(operation, text):
    with contextlib.suppress(ValueError, TypeError):
        params = ks.parse(f"{operation} {text}")
        assert ks.parse(str(params)) == params


@pytest.mark.parametrize("formula", ["1if x", "a * 2inf", "1.or a", "1e-5in a", "0x1for a", r"a + '\d'", r'b"\777"'])
def test_a_mistyped_formula_gives_only_its_error(formula, recwarn):
    with pytest.raises(ValueError, match=r"the formula has .*; expected a number"):
        ks.Formula.parse(formula)
    assert not recwarn


def test_a_formula_may_have_any_names_and_comments():
    assert ks.Formula.parse("x1in = a * 1e3  # it's 1if\nx1in + 0o7") == ks.Formula.parse("a * 1000 + 7")


JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(max_size=5)
    | st.sampled_from([10**400, "direct"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=4,
)
PARAMS = ks.parse("conv x=1x8x4x4 w=8x8x1x1")
with_fixtures = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture
def stored(tuning_file):
    winner = ks.Selector(AVX2, ks.Options.of("direct")).select(PARAMS).winner
    store.remember(lookup.entry_for(PARAMS, AVX2, ks.Options(), winner, 1e-5))
    return tuning_file.read_bytes()


def check_file(path, run):
    """Selection goes on, and what is read can be shown and written again."""
    with warnings.catch_warnings(action="ignore", category=ks.TuningWarning):
        assert ks.Selector(AVX2, tuned=lookup.tuned_candidate).select(PARAMS).chosen
    try:
        entries = store.read(path)
    except ValueError:
        assert path.name in run("cache", status=2)
        return
    run("cache"), run("cache", "--json")
    store.merge(path, [])
    assert store.read(path) == entries


@with_fixtures
@given(data=st.data(), value=JSON)
def test_any_value_anywhere_in_a_tuning_file(tuning_file, stored, run, data, value):
    content = json.loads(stored)
    owner = data.draw(st.sampled_from([content, content["entries"][0], content["entries"][0]["variant"]]))
    owner[data.draw(st.sampled_from(list(owner)))] = value
    tuning_file.write_text(json.dumps(content))
    check_file(tuning_file, run)


@with_fixtures
@given(start=st.integers(0, 500), length=st.integers(0, 9), noise=st.binary(max_size=4))
def test_any_damage_to_a_tuning_file(tuning_file, stored, run, start, length, noise):
    tuning_file.write_bytes(stored[:start] + noise + stored[start + length :])
    check_file(tuning_file, run)


@pytest.mark.parametrize("rest", ["pad padding=1 value=nan", "resize size=5 fill=nan", "lrn size=3 alpha=nan"])
def test_problems_with_nan_are_equal(rest):
    assert len({ks.parse(f"{rest} x=1x4x4x4") for _ in range(2)}) == 1
