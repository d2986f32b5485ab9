from tests.support.interpreter import leaner_interpreter  # noqa: F401
