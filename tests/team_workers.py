"""What test_team.py runs in other processes."""

import json
import os

from support import invoke

from recuse.records import Halt
from recuse.store.halts import Halts


def command_line(environment, folder, name, arguments):
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    (folder / f"{name}.json").write_text(invoke(*arguments).stdout)


def halt_and_review(environment, folder, number, barrier):
    os.environ.clear()
    os.environ.update(environment)
    from review_support import matchup, review_all, site_at, stock

    site, name = site_at(folder), f"Lawyer {number}"
    barrier.wait()
    halts = Halts(site.database)
    barrier.wait()
    halt = halts.add(
        Halt(training_id="t", profile="p", trigger="gdm", value=0, threshold=1, step=number, explanation="")
    )
    barrier.wait()
    cleared = halts.clear("p", name, "Mended.")
    stock(site, *map(matchup, range(12)))
    barrier.wait()
    review_all(site, name, lambda assignment: {"outcome": "a"})
    (folder.parent / f"{number}.json").write_text(
        json.dumps({"name": name, "step": halt.step, "cleared": len(cleared)})
    )
