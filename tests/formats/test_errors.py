import pickle

import pytest

from graphlift.formats import errors


@pytest.mark.parametrize("code", range(1, 17))
def test_each_code_has_a_class_that_pickles_without_its_op(code):
    cls = errors.exception_type_from_error_code(code)
    error = pickle.loads(pickle.dumps(cls("node", lambda: "an op that cannot be pickled", "why")))
    assert type(error) is cls
    assert isinstance(error, errors.OpError)
    assert (error.node_def, error.op, error.message, str(error)) == ("node", None, "why", "why")
    assert error.error_code == errors.error_code_from_exception_type(cls) == code
