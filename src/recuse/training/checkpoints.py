"""Checkpoints that appear whole or not at all."""

import shutil
from pathlib import Path
from typing import Any

from transformers.trainer import TRAINER_STATE_NAME
from transformers.trainer_utils import PREFIX_CHECKPOINT_DIR, rotate_checkpoints

_STAGING = ".staging"


class AtomicCheckpoints:
    """A mixin for a `Trainer`: it saves to a hidden folder, and moves that when every rank has finished."""

    args: Any
    state: Any
    accelerator: Any
    _is_staging = False

    def _get_output_dir(self, trial: Any) -> str:
        folder: str = super()._get_output_dir(trial)  # type: ignore[misc]
        return str(Path(folder, _STAGING)) if self._is_staging else folder

    def _save_checkpoint(self, model: Any, trial: Any) -> None:
        if self.args.push_to_hub:  # the upload reads the folder in the background, so it cannot move
            return super()._save_checkpoint(model, trial)  # type: ignore[misc,no-any-return]
        run, name = Path(self._get_output_dir(trial)), f"{PREFIX_CHECKPOINT_DIR}-{self.state.global_step}"
        staged, final = run / _STAGING / name, run / name
        self._is_staging = True
        try:
            super()._save_checkpoint(model, trial)  # type: ignore[misc]
        finally:
            self._is_staging = False
        if is_best := self.state.best_model_checkpoint == str(staged):
            self.state.best_model_checkpoint = str(final)
        self.accelerator.wait_for_everyone()
        if self.args.should_save:
            if is_best:
                self.state.save_to_json(str(staged / TRAINER_STATE_NAME))
            if final.exists():
                final.rename(run / _STAGING / f"replaced-{id(self)}")
            staged.rename(final)
            shutil.rmtree(run / _STAGING)
            rotate_checkpoints(
                output_dir=str(run),
                save_total_limit=self.args.save_total_limit,
                best_model_checkpoint=self.state.best_model_checkpoint,
                use_mtime=True,
            )
        self.accelerator.wait_for_everyone()
        return None
