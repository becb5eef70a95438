"""MLflow's model registry: a model for each profile, a version for each training run that was published."""

import re
import shutil
import tempfile
from collections.abc import Mapping
from importlib.metadata import version as installed
from pathlib import Path

from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from recuse.config import Settings
from recuse.files import write_record
from recuse.tracking import Run

CHAMPION = "champion"
LOADER = "recuse.training.registered"
_TRAINING = "recuse.training_run"
_EXAMPLE = {"question": "Is it about insurance?", "document": "The tenant shall insure the premises."}


class Registry:
    def __init__(self, run: Run, profile: str) -> None:
        self._run, self._client = run, run.client
        self.name = "recuse-" + re.sub(r"[^\w.-]", "_", profile)
        try:
            self._model = self._client.get_registered_model(self.name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            self._model = self._client.create_registered_model(self.name, description="Published LoRA adapters.")

    def champion(self) -> ModelVersion | None:
        number = self._model.aliases.get(CHAMPION)
        return self._client.get_model_version(self.name, number) if number else None

    def register(self, training_id: str, adapter: Path, settings: Settings) -> ModelVersion:
        """Once for each training run."""
        query = f"name = '{self.name}' and tags.`{_TRAINING}` = '{training_id}'"
        if found := self._client.search_model_versions(query):
            return self._client.get_model_version(self.name, found[0].version)
        with tempfile.TemporaryDirectory() as scratch:
            self._run.attach(_package(Path(scratch), adapter, settings))
        source = f"{self._client.get_run(self._run.id).info.artifact_uri}/model"
        tags = {_TRAINING: training_id, "recuse.model": settings.model.name}
        return self._client.create_model_version(self.name, source, self._run.id, tags)

    def download(self, version: ModelVersion, folder: Path) -> Path:
        """The folder with its adapter and settings."""
        return Path(self._client.download_artifacts(str(version.run_id), "model/data/adapter", str(folder)))

    def tag(self, version: ModelVersion, tags: Mapping[str, object]) -> None:
        for key, value in tags.items():
            self._client.set_model_version_tag(self.name, version.version, key, value)

    def crown(self, version: ModelVersion) -> None:
        self._client.set_registered_model_alias(self.name, CHAMPION, version.version)


def _package(scratch: Path, adapter: Path, settings: Settings) -> Path:
    """An MLflow model with no pickle in it. The base model is named, and not copied."""
    from mlflow import pyfunc
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, Schema
    from mlflow.types.schema import Array, DataType

    data = shutil.copytree(adapter, scratch / "adapter")
    write_record(data / "settings.json", settings)
    text = DataType.string
    asked = [ColSpec(text, "question"), ColSpec(text, "document", False), ColSpec(Array(text), "choices", False)]
    answered = [ColSpec(text, "completion"), ColSpec(text, "answer", False)]
    # recuse is not listed, since a package of that name on an index would be a stranger's.
    requirements = [f"{name}=={installed(name).partition('+')[0]}" for name in ("torch", "transformers", "peft")]
    pyfunc.save_model(
        str(scratch / "model"),
        loader_module=LOADER,
        data_path=str(data),
        signature=ModelSignature(Schema([*asked]), Schema([*answered])),
        input_example=_EXAMPLE,
        pip_requirements=requirements,
    )
    return scratch / "model"
