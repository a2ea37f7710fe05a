from selector_core.testing import assert_conforms


def test_conforms():
    assert_conforms("dot")
