"""One module for each stage of `dvc.yaml`. Each has a `run` that reads inputs, calls the library and tracks."""

STAGES = ("configure", "prepare", "evaluate", "train", "diagnose", "gate", "leaderboard", "publish")
