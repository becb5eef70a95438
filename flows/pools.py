"""One stage, for a run of the pipeline on another worker."""

from prefect import flow

from recuse.stages import handover
from recuse.stages.outputs import Outputs
from recuse.workspace import Workspace
from tasks.keys import hiding_keys, load_keys


@flow(name="recuse-stage", flow_run_name="{name}", persist_result=False)
def stage(name: str, run_id: str) -> None:
    """Started by the pipeline, not by hand."""
    workspace = Workspace.find()
    with hiding_keys(), handover.on_behalf(workspace, name, run_id):
        from recuse.stages.configure import read_resolved
        from recuse.stages.execute import execute

        load_keys(read_resolved(Outputs(workspace))[1].operations)
        execute(workspace, name)
