import inspect

import pytest

import rsclass
from rsclass.cli import rsclass as command_group

FUNCTION_NAMES = [name for name in rsclass.__all__ if inspect.isfunction(getattr(rsclass, name))]


@pytest.mark.parametrize("name", FUNCTION_NAMES)
def test_docstring_describes_every_parameter(name):
    function = getattr(rsclass, name)
    parameters = inspect.signature(function).parameters.values()

    assert [p.name for p in parameters if f"\n{p.name} : " not in function.__doc__] == []
    assert [p.name for p in parameters if p.kind == p.VAR_KEYWORD] == []


@pytest.mark.parametrize("name", ["classify", "batch", "relabel"])
def test_function_accepts_every_option_of_its_command(name):
    command = command_group.get_command(None, name)
    options = {p.name for p in command.params if p.param_type_name == "option"}

    missing = options - set(inspect.signature(getattr(rsclass, name)).parameters)

    assert missing == {"quiet", "as_json", "no_figure"}
