"""CPU time to convert documents, beside MarkItDown where it is installed, and to check a memo against its sources.

python benchmarks/document_speed.py DATA
"""

import importlib.util
import sys
import time
from pathlib import Path

import judge_corpus

from recuse.formats.documents import read_document
from recuse.judging.embedded import EmbeddedJudge
from recuse.profiles import load_settings
from recuse.records import Comparison, Document


def timed(label, function, inputs):
    started = time.process_time()
    for each in inputs:
        function(each)
    print(f"{label}: {time.process_time() - started:.2f} s")


def main(data):
    files = sorted(data.glob("lab/results/*/*/output/*"))
    timed(f"recuse, {len(files)} Office files", read_document, files)
    timed(f"recuse, {10 * len(files)} Office files", read_document, 10 * files)
    if importlib.util.find_spec("markitdown"):
        from markitdown import MarkItDown

        timed(f"MarkItDown, {len(files)} Office files", MarkItDown().convert, files)

    settings = load_settings(judge_corpus.ROOT / "configs", "default", {}).judges["embedded"]
    problem, memo = next(item for item in judge_corpus.memos(data, "tuning") if "ikeda" in item[1].model)
    for copies in (1, 10, 100):
        judge = EmbeddedJudge("embedded", frozenset(), settings)
        opening = memo.model_copy(update={"text": memo.text[:1000]})
        judge.compare(Comparison(problem=problem, a=opening, b=opening))  # loads the models
        sources = [Document(name=f"{n}/{d.name}", text=d.text) for n in range(copies) for d in problem.documents]
        comparison = Comparison(problem=problem.model_copy(update={"documents": tuple(sources)}), a=memo, b=memo)
        size = f"{len(sources)} documents of {sum(len(d.text.split()) for d in sources):,} words"
        timed(f"A memo of {len(memo.text.split()):,} words against {size}", judge.compare, [comparison])
        timed("  each further match-up of it", judge.compare, [comparison])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
