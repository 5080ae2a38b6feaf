import math
import re
from typing import Annotated, Literal

import numpy as np
import pytest
from pydantic import field_validator

from morphlab import InputError
from morphlab.validation import FrozenModel, Range, check_choice, check_integer, check_number


class Sampling(FrozenModel):
    steps: Annotated[int, Range(1, 1000)] = 10
    blend: Annotated[float, Range(0, 1)] = 0.5
    grid: Literal["t", "log-snr"] = "t"
    solver: str = "ddim"

    @field_validator("solver")
    @classmethod
    def check_solver(cls, solver):
        check_choice("solver", solver, ["ddim", "unipc"])
        return solver


class Request(FrozenModel):
    sampling: Sampling


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"steps": 0}, "steps must be a whole number from 1 to 1000; got 0."),
        ({"steps": 2.5}, "steps must be a whole number from 1 to 1000; got 2.5."),
        ({"steps": True}, "steps must be a whole number from 1 to 1000; got True."),
        ({"blend": math.nan}, "blend must be a number from 0 to 1; got nan."),
        ({"blend": "0.5"}, "blend must be a number from 0 to 1; got '0.5'."),
        ({"grid": "x"}, "grid must be 't' or 'log-snr'; got 'x'."),
        ({"solver": "x"}, "solver must be one of ddim, unipc; got 'x'."),
        ({"step": 1}, "step is not a known field."),
    ],
)
def test_invalid_field_raises_one_line_input_error(fields, message):
    for construct in (lambda: Sampling(**fields), lambda: Sampling.model_validate(fields)):
        with pytest.raises(InputError, match=f"^{re.escape(message)}$"):
            construct()
    with pytest.raises(InputError, match=re.escape(message)):
        Sampling().replace(**fields)


def test_nested_error_names_outer_field():
    with pytest.raises(InputError, match=r"^sampling\.steps must be"):
        Request.model_validate_json('{"sampling": {"steps": 0}}')
    with pytest.raises(InputError, match=r"^sampling is missing"):
        Request()


def test_numbers_are_converted_to_builtin_types():
    sampling = Sampling(steps=20.0, blend=np.float32(1))
    assert (type(sampling.steps), type(sampling.blend)) == (int, float)
    assert {sampling: "cached"}[Sampling.model_validate_json(sampling.model_dump_json())] == "cached"


def test_check_functions_name_parameter_and_range():
    assert (check_integer("count", np.int64(3), 1, 5), check_number("level", 1, 0, 1)) == (3, 1.0)
    with pytest.raises(InputError, match="count must be a whole number from 1 to 5; got 6"):
        check_integer("count", 6, 1, 5)
    with pytest.raises(InputError, match="level must be a number from 0 to 1; got None"):
        check_number("level", None, 0, 1)
