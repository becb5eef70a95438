"""Prefect tasks: retries, artifacts and notifications, no logic."""

import logging

from recuse.environment import prepare_environment

# A deployment starts here, and not at the command line.
prepare_environment()
logging.getLogger("recuse").setLevel(logging.INFO)
