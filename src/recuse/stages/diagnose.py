"""The checkpoint answers the held-out rows, and is compared with its base."""

import json

from recuse.diagnostics.audit import audit, grade
from recuse.files import read_record, read_records, write_record, write_records, write_text
from recuse.judging.recusal import CHECKPOINT, base_name
from recuse.records import Problem, Response
from recuse.stages.context import Stage
from recuse.stages.outputs import Diagnosis, Training
from recuse.training.policy import Policy


def run(stage: Stage) -> None:
    settings, outputs = stage.settings, stage.outputs
    problems = read_records(outputs.heldout_rows, Problem)
    before = [r for r in read_records(outputs.contestant_responses, Response) if r.model == base_name(settings)]
    after = Policy(settings.model, settings.prompt, outputs.adapter).answer(problems, CHECKPOINT)
    result = audit(grade(problems, before), grade(problems, after))

    write_records(outputs.checkpoint_responses, after)
    write_record(outputs.diagnosis, Diagnosis(training_id=read_record(outputs.training, Training).id, audit=result))
    write_text(outputs.metrics, json.dumps(result.headline(), indent=2) + "\n")
    stage.run.log_metrics(result.headline())
    stage.run.attach(outputs.diagnosis, outputs.checkpoint_responses)
