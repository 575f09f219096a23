from tests.conftest import start_rig  # noqa: F401
