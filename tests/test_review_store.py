import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from alembic import command
from alembic.config import Config
from review_support import enrol, join, matchup, site_at, stock, verdict_on
from sqlalchemy import create_engine
from support import invoke

from recuse.files import write_records
from recuse.records import Halt
from recuse.stages.outputs import Outputs
from recuse.store.halts import Halts
from recuse.store.matchups import load_matchup, matchup_id
from recuse.store.verdicts import Verdicts


def rows(site, query):
    with closing(sqlite3.connect(site.workspace.state / "recuse.db")) as database:
        return database.execute(query).fetchall()


def test_a_database_of_the_first_schema_upgrades_whole(tmp_path):
    (tmp_path / "state").mkdir()
    old = create_engine(f"sqlite:///{tmp_path}/state/recuse.db")
    verdict = verdict_on(matchup(), matchup=None)
    with old.begin() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", "recuse.store:migrations")
        command.upgrade(config, "0001")
        connection.exec_driver_sql("INSERT INTO verdicts VALUES ('old', ?)", (verdict.model_dump_json(),))
    halt = Halts(old).add(
        Halt(training_id="t", profile="p", trigger="gdm", value=0, threshold=0.2, step=3, explanation="Low.")
    )
    site = site_at(tmp_path)
    assert Verdicts(site.database).get("old") == verdict
    assert Halts(site.database).standing() == [halt]
    stock(site, matchup(1))
    person = join(site, "One")
    person.save(url := person.next(), outcome="b", criteria_accepted=True, reasoning_accepted=True)
    assert "summary of 1" in person.read(url)
    assert person.next() is None


def test_threads_store_verdicts_and_each_text_once(tmp_path):
    site = site_at(tmp_path)
    comparisons = [matchup(a="Shared\0 ✓.", b=f"Own {number}.") for number in range(24)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda c: Verdicts(site.database).put_all([(c.b.text, verdict_on(c), c)]), comparisons * 2))
    assert rows(site, "SELECT count(*) FROM verdicts") == [(24,)]
    assert rows(site, "SELECT count(*) FROM texts") == [(24 + 3,)]  # the problem, its document and the shared response
    for comparison in (comparisons[5], comparisons[5].swap()):
        assert load_matchup(site.database, matchup_id(comparison), comparison.a.model) == comparison


def test_only_a_hash_of_a_secret_is_stored(tmp_path):
    secret = enrol(site_at(tmp_path), "One")
    assert secret.encode() not in (tmp_path / "state/recuse.db").read_bytes()


def test_pulled_verdicts_are_reviewable_only_beside_the_texts_that_were_judged(workspace):
    files, judged = Outputs(workspace), [matchup(0), matchup(1)]
    write_records(files.verdicts, map(verdict_on, judged))
    write_records(files.heldout_rows, [comparison.problem for comparison in judged])
    write_records(files.contestant_responses, [comparison.a for comparison in judged])
    later_run = judged[1].b.model_copy(update={"text": "A later checkpoint's answer."})
    write_records(files.checkpoint_responses, [judged[0].b, later_run])
    for _ in range(2):
        done = invoke("review", "list")
        assert "Match-ups: 1 in no practice area." in done.stdout
        assert "1 verdicts in artifacts/ cannot be reviewed" in done.stderr
    person = join(site := site_at(workspace.root), "One")
    assert "The second summary of 0." in person.read(person.next())
    assert rows(site, "SELECT count(*) FROM verdicts") == [(1,)]
