"""Starting and joining Ray."""

import os
import subprocess
import sys
from unittest import mock

import pytest
import ray
import servers

from orchestrator.errors import InputError, LingraftError
from orchestrator.runtime import ray_session


def test_a_slow_start_is_named_with_its_remedy(monkeypatch):
    timeout = Exception("The current node timed out during startup.")  # as Ray raises it
    monkeypatch.setattr(ray, "init", mock.Mock(side_effect=timeout))
    home, message = os.environ["HOME"], r"Ray did not start.*timed out.*run the command again"
    with pytest.raises(LingraftError, match=message), ray_session():
        pass
    assert os.environ["HOME"] == home


def test_the_address_of_rays_dashboard_is_refused_with_its_remedy(monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", f"http://127.0.0.1:{servers.free_ports(1)[0]}")
    message = r"dashboard.*127\.0\.0\.1:6379.*ray job submit"
    with pytest.raises(InputError, match=message), ray_session():
        pass


def test_a_malformed_address_is_named(monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", "127.0.0.1:port")
    with pytest.raises(LingraftError, match=r"cannot join Ray.*unset it"), ray_session():
        pass


@pytest.mark.parametrize(("given", "expected"), [({}, 0), ({"RAY_worker_niceness": "3"}, 3)])
def test_workers_of_a_private_ray_are_not_niced_unless_asked(users_environment, given, expected):
    script = """
import os
from orchestrator.runtime import ray_session
with ray_session():
    import ray
    print(ray.get(ray.remote(lambda: os.nice(0)).remote()) - os.nice(0))
"""
    environment = {k: v for k, v in users_environment.items() if k != "RAY_worker_niceness"}
    output = subprocess.check_output([sys.executable, "-c", script], env=environment | given)
    assert int(output) == expected
