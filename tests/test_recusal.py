import json
from collections import Counter

import pytest
from support import settings

from recuse.adapters import ADAPTER_FILES, copy_adapter
from recuse.errors import BadInput
from recuse.judging.recusal import Bench

BASE, RIVAL = "SmolLM2-135M-Instruct", "constant answer"


def judge_of(name, owner, reserve=False):
    return f"judges.{name}={{entailment_model: {owner}/nli, retrieval_model: {owner}/search, reserve: {reserve}}}"


def sitting(bench, a, b):
    return Counter(bench.judges_for(f"p{number}", a, b)[0] for number in range(200))


def test_a_judge_never_sits_on_its_own_lab_and_the_reserve_only_when_needed():
    contestants = ["contestants.phi.model=microsoft/phi-4", "contestants.gemma.model=google/gemma-3"]
    bench = Bench(settings(*contestants, judge_of("google", "Google"), judge_of("spare", "facebook", reserve=True)))
    assert sitting(bench, BASE, "phi") == {"google": 200}
    assert sitting(bench, "gemma", "checkpoint") == {"embedded": 200}
    assert sitting(bench, "phi", "gemma") == {"spare": 200}
    drawn = sitting(bench, BASE, RIVAL)
    assert drawn.keys() == {"embedded", "google"}
    assert 70 < drawn["google"] < 130
    assert drawn == sitting(bench, RIVAL, BASE)


def test_a_share_of_matchups_goes_to_two_free_judges():
    options = [judge_of("google", "google"), "rating.double_judged=0.25"]
    bench = Bench(settings(*options), models=[BASE, RIVAL, "google/gemma-3"])
    panels = [bench.judges_for(f"p{number}", BASE, RIVAL) for number in range(400)]
    assert 75 < sum(len(set(judges)) == 2 for judges in panels) < 125
    assert {len(bench.judges_for(f"p{number}", BASE, "google/gemma-3")) for number in range(50)} == {1}


def test_a_new_judge_moves_only_the_matchups_that_it_takes():
    two = Bench(settings(judge_of("google", "google")))
    three = Bench(settings(judge_of("google", "google"), judge_of("meta", "facebook")))
    for number in range(100):
        assert three.judges_for(str(number), BASE, RIVAL)[0] in ("meta", two.judges_for(str(number), BASE, RIVAL)[0])


def test_a_checkpoint_inherits_its_bases_lab():
    with pytest.raises(BadInput, match=r"every judge is recused from checkpoint .* other than microsoft"):
        Bench(settings("model.name=microsoft/phi-4"))


def test_a_fine_tune_has_the_labs_of_its_whole_line(tmp_path):
    (tmp_path / "adapter_config.json").write_text(json.dumps({"base_model_name_or_path": "acme/law"}))
    configured = settings("labs.acme=[acme]", "rating.bases={acme/law: Qwen/Qwen3-8B, firm/tuned: acme/law}")
    labs = Bench(configured, models=["firm/tuned", str(tmp_path)]).model_labs
    assert labs == {"firm/tuned": {"acme", "alibaba"}, str(tmp_path): {"acme", "alibaba"}}
    by_name = settings("contestants.ours.model=google/law", "rating.bases={ours: Qwen/Qwen3-8B}")
    assert Bench(by_name).model_labs["ours"] == {"google", "alibaba"}
    with pytest.raises(BadInput, match="descends from itself"):
        Bench(settings("rating.bases={x: y, y: x}"), models=["x"])


def test_a_pattern_names_the_lab_of_hosted_models():
    assert Bench(settings("labs={'lex-*': [lex]}"), models={"ours": "Lex-2"}).model_labs == {"ours": {"lex"}}


def test_a_lab_listed_under_a_contestants_name_adds_to_its_models():
    configured = settings("contestants.ours.model=Qwen/Qwen3-8B", "labs.ours=[acme]")
    assert Bench(configured).model_labs["ours"] == {"acme", "alibaba"}


def test_an_unknown_lab_stops_the_run():
    with pytest.raises(BadInput, match="no lab is known for acme/law-7b"):
        Bench(settings("contestants.acme.model=acme/law-7b"))


def test_a_judge_never_sits_on_a_checkpoint_trained_against_it_under_any_name():
    judges = [judge_of("google", "google"), judge_of("alias", "google")]
    for bench in (
        Bench(settings(*judges), trained_against=["google"]),
        Bench(settings(*judges, "rating.trained_against={checkpoint: [google/nli]}")),
    ):
        assert sitting(bench, "checkpoint", BASE) == {"embedded": 200}
        assert len(sitting(bench, RIVAL, BASE)) == 3
    with pytest.raises(BadInput, match="trained against embedded"):
        Bench(settings(), trained_against=["embedded"])
    with pytest.raises(BadInput, match="embeded is neither a judge"):
        Bench(settings(), trained_against=["embeded"])


def test_a_fine_tune_inherits_the_judges_that_its_base_was_trained_against():
    lineage = ["rating.bases={v2: v1, v1: Qwen/Qwen3-8B}", "rating.trained_against={v1: [embedded]}"]
    assert sitting(Bench(settings(judge_of("google", "google"), *lineage), models=["v2", BASE]), "v2", BASE) == {
        "google": 200
    }


def test_an_unqualified_judge_leaves_the_bench_to_the_reserve():
    bench = Bench(settings(judge_of("spare", "google", reserve=True)), unqualified=["embedded"])
    assert sitting(bench, BASE, RIVAL) == {"spare": 200}
    with pytest.raises(BadInput, match="Left out as unqualified: embedded"):
        Bench(settings(), unqualified=["embedded"])


def test_an_adapter_is_kept_from_the_judge_that_rewarded_it_in_another_run(tmp_path):
    for name in ADAPTER_FILES:
        (tmp_path / name).write_text("{}")
    copy_adapter(tmp_path, tmp_path / "first", settings(profile="rubric").rewarding_models)
    copy_adapter(tmp_path / "first", kept := tmp_path / "kept")
    old = f"contestants.old={{model: HuggingFaceTB/{BASE}, adapter: {kept}}}"
    bench = Bench(settings(old, f"train.init_from={kept}", judge_of("other", "facebook")))
    assert sitting(bench, "old", BASE) == sitting(bench, "checkpoint", BASE) == {"other": 200}
    assert len(sitting(bench, BASE, RIVAL)) == 2
    with pytest.raises(BadInput, match="Did you mean checkpoint"):
        Bench(settings("rating.trained_against.checkpiont=[embedded]"))
