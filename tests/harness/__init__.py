"""What every end-to-end suite shares. The fixtures that hand these out are in tests/conftest.py."""

from harness.api import Reply
from harness.docs import run_page
from harness.sandbox import REPOSITORY, Result, Sandbox, free_port, is_alive
from harness.server import Server
from harness.users import User
from harness.waiting import cannot_run, wait_until

__all__ = [
    "REPOSITORY",
    "Reply",
    "Result",
    "Sandbox",
    "Server",
    "User",
    "cannot_run",
    "free_port",
    "is_alive",
    "run_page",
    "wait_until",
]
