"""A fixture for the tests that run Triton's kernels on the host. Importing it turns it on."""

from dataclasses import replace

import pytest
from triton.runtime.interpreter import InterpretedFunction, interpreter_builder


@pytest.fixture(autouse=True)
def leaner_interpreter(monkeypatch):
    """Triton's interpreter spends over half of its time on two things that change no result.

    It tests each integer operation for overflow and drops the answer. And at each call of a device
    function it patches its language again, where the launch and the first call have done that.
    """
    options = replace(interpreter_builder.options, sanitize_overflow=False)
    assert not options.debug  # with which it would keep the answer
    monkeypatch.setattr(interpreter_builder, "options", options)
    first_call, called = InterpretedFunction.__call__, set()

    def call(function, *arguments, **keywords):
        if function in called:
            return function.rewrite()(*arguments, **keywords)
        called.add(function)
        return first_call(function, *arguments, **keywords)

    monkeypatch.setattr(InterpretedFunction, "__call__", call)
