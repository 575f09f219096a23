from tests.sources.redis import test_bullmq
from tests.sources.redis.conftest import start_app  # noqa: F401


def test_the_version_before_the_one_in_ci(start_app):  # noqa: F811
    test_bullmq.test_real_bullmq_works_fails_freezes_and_is_killed(start_app, "5.81.6")
