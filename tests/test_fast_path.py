"""The fast path against stock TRL and transformers, on small random models in float32."""

import copy
import random

import pytest
import torch
from datasets import Dataset
from hypothesis import given
from hypothesis import strategies as st
from peft import LoraConfig, get_peft_model
from support import settings
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast
from trl import GRPOConfig, GRPOTrainer

from recuse.training import FastGRPOTrainer, cache, merging, sampling, tree
from recuse.training.attention import accept_layouts
from recuse.training.merging import for_generation
from recuse.training.sampling import Decoder, Sampling, generate
from recuse.training.tree import PrefixTree

EOS, WORDS = 0, 12
ARCHITECTURES = ["llama", "qwen2", "qwen3"]
PROMPTS = [[3, 4, 5], [3, 4, 5, 6, 7], [9], [1, 2] * 90]
COMPLETIONS = [[5, EOS], [5, EOS], [5, 6, 7, 8, EOS], [EOS], [2, 2, 2, 2, 2, 2], [7, EOS], [7, 1, EOS], [4, 4, EOS]]


def make_model(architecture="llama", dtype=torch.float32, dropout=0.0, **options):
    torch.manual_seed(0)
    config = AutoConfig.for_model(
        architecture,
        vocab_size=WORDS,
        hidden_size=32,
        intermediate_size=48,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        head_dim=8,
        initializer_range=0.3,
        bos_token_id=None,
        eos_token_id=EOS,
        **options,
    )
    lora = LoraConfig(
        r=4, target_modules=["q_proj", "k_proj", "v_proj", "o_proj"], lora_dropout=dropout, init_lora_weights=False
    )
    return get_peft_model(AutoModelForCausalLM.from_config(config, dtype=dtype), lora)


def by_tokens(completion_ids, **_):
    return [float(sum(ids) % 5) for ids in completion_ids]


def flat_for_some_groups(completion_ids, **_):
    return [float(row % 2 if row < 4 else 1) for row in range(len(completion_ids))]


def make_trainer(kind, model, folder, rewards=by_tokens, **options):
    words = Tokenizer(models.WordLevel({f"w{number}": number for number in range(WORDS)}))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    defaults = {"per_device_train_batch_size": 16, "beta": 0.1, "max_steps": 2, "activation_checkpointing": False}
    return kind(
        model=copy.deepcopy(model),
        processing_class=PreTrainedTokenizerFast(tokenizer_object=words, eos_token="w0", padding_side="left"),
        reward_funcs=rewards,
        train_dataset=Dataset.from_list([{"prompt": " ".join(f"w{t}" for t in prompt)} for prompt in PROMPTS]),
        args=GRPOConfig(
            str(folder),
            num_generations=4,
            max_completion_length=6,
            temperature=0.8,
            optim="sgd",
            learning_rate=0.05,
            use_cpu=True,
            logging_steps=1,
            save_strategy="no",
            report_to="none",
            **{"bf16": False} | defaults | options,
        ),
    )


def test_checkpointing_in_bfloat16_with_dropout_gives_the_same_update(tmp_path):
    model, changes = make_model("qwen3", torch.bfloat16, dropout=0.05), []
    for checkpointing in (False, True):
        options = {"bf16": True, "max_steps": 1, "activation_checkpointing": checkpointing}
        trainer = make_trainer(FastGRPOTrainer, model, tmp_path, **options)
        trainer._generate_single_turn = lambda *_: (COMPLETIONS * 2, None, None)
        trainer.train()
        weights = trainer.model.state_dict()
        changes.append(torch.cat([(weights[name] - old).flatten() for name, old in model.state_dict().items()]))
    assert (changes[0] - changes[1]).norm() < 0.1 * changes[0].norm()


@pytest.mark.parametrize(
    ("architecture", "options"),
    [
        *((architecture, {}) for architecture in ARCHITECTURES),
        ("llama", {"per_device_train_batch_size": 4, "gradient_accumulation_steps": 4, "loss_type": "grpo"}),
        ("llama", {"mask_truncated_completions": True, "entropy_coef": 0.1, "num_iterations": 2}),
        ("qwen3", {"activation_checkpointing": True}),
        ("qwen3", {"beta": 0, "rewards": flat_for_some_groups}),
        (
            "llama",
            {
                "beta": 0,
                "rewards": flat_for_some_groups,
                "per_device_train_batch_size": 4,
                "gradient_accumulation_steps": 4,
            },
        ),
    ],
)
def test_training_on_the_same_rollouts_ends_at_trls_weights(architecture, options, tmp_path):
    model, trainers = make_model(architecture), []
    for kind in (GRPOTrainer, FastGRPOTrainer):
        trainer = make_trainer(kind, model, tmp_path, **options)
        trainer._generate_single_turn = lambda *_: (COMPLETIONS * 2, None, None)
        trainer.train()
        trainers.append(trainer)
    stock, fast = trainers
    assert fast.shares_scoring
    weights = fast.model.state_dict()
    torch.testing.assert_close(weights, stock.model.state_dict(), atol=1e-5, rtol=1e-4)
    assert max((weights[name] - start).abs().max() for name, start in model.state_dict().items()) > 1e-3
    for ours, theirs in zip(fast.state.log_history[:2], stock.state.log_history[:2], strict=True):
        assert ours["loss"] == pytest.approx(theirs["loss"], abs=1e-4)
        assert ours["grad_norm"] == pytest.approx(theirs["grad_norm"], rel=1e-3)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_greedy_generation_gives_trls_tokens(architecture, tmp_path):
    model, prompts = make_model(architecture), [prompt for prompt in PROMPTS for _ in range(2)]
    stock, fast = (
        make_trainer(kind, model, tmp_path, generation_kwargs={"do_sample": False})
        for kind in (GRPOTrainer, FastGRPOTrainer)
    )
    assert fast.shares_generation
    assert fast._generate_single_turn(prompts, None, 2) == stock._generate_single_turn(prompts, None, 2)


@pytest.mark.parametrize("counts", [(9, 5, 9, 2), (9, 1, 20, 0)], ids=["a long prompt", "a cache that grows"])
@pytest.mark.parametrize("as_on_a_gpu", [False, True])
def test_rows_that_branch_and_finish_each_see_only_their_own_tokens(counts, as_on_a_gpu, monkeypatch):
    """Every draw is checked against the logits of an ordinary forward pass over that row alone."""
    if as_on_a_gpu:
        monkeypatch.setattr(cache, "attend_by_products", cache.scaled_dot_product_attention)
        monkeypatch.setattr(merging, "can_pack", lambda _: False)
    model, draws = make_model(), []
    accept_layouts(model)
    draw = Sampling.draw
    monkeypatch.setattr(Sampling, "draw", lambda *given: draws.append(given[1][given[2]]) or draw(*given))
    prompts = [prompt for prompt, count in zip(PROMPTS, counts, strict=True) for _ in range(count)]
    with for_generation(model):
        rows = list(generate(model, prompts, Sampling(10, [EOS], temperature=2)))
    rows.sort(key=lambda row: (prompts[row[0]], row[0]))
    assert len({len(completion) for _, completion in rows}) > 3
    for step, logits in enumerate(draws):
        contexts = [prompts[index] + completion[:step] for index, completion in rows if len(completion) > step]
        expected = torch.stack([model(torch.tensor([context])).logits[0, -1] for context in contexts])
        torch.testing.assert_close(logits, expected, atol=2e-4, rtol=1e-4)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("attention", [tree.attend_on_cpu, tree.attend_with_sdpa], ids=["CPU kernel", "GPU kernel"])
def test_log_probabilities_loss_and_gradients_are_trls(architecture, attention, tmp_path, monkeypatch):
    monkeypatch.setattr(tree, "attend_on_cpu", attention)
    model, results = make_model(architecture), []
    for kind in (GRPOTrainer, FastGRPOTrainer):
        trainer = make_trainer(kind, model, tmp_path)
        batch = scored(trainer)
        trainer.current_gradient_accumulation_steps = 1
        loss = trainer.compute_loss(trainer.model, batch)
        loss.backward()
        gradients = {name: p.grad for name, p in trainer.model.named_parameters() if p.requires_grad}
        results.append({"logps": batch["ref_per_token_logps"], "loss": loss, **gradients})
    assert all(tensor.any() for tensor in results[0].values())
    torch.testing.assert_close(*results, atol=2e-5, rtol=1e-4)


def scored(trainer):
    trainer.model.train()
    trainer._generate_single_turn = lambda *_: (COMPLETIONS * 2, None, None)
    return trainer._generate_and_score_completions([dict(row) for row in trainer.train_dataset for _ in range(4)])


def returning(values):
    return lambda **_: values


@pytest.mark.parametrize("others", [[], [returning([0.5] * 16)]], ids=["alone", "beside a format reward"])
def test_a_completion_whose_scorer_failed_is_left_out_of_its_group(others, tmp_path):
    rewards = [returning([1.0, None, 0.0, 1.0] + [0.0] * 12), *others]
    trainer = make_trainer(FastGRPOTrainer, make_model(), tmp_path, rewards, scale_rewards="none")
    assert scored(trainer)["advantages"][:4].tolist() == pytest.approx([1 / 3, 0, -2 / 3, 1 / 3], abs=1e-6)
    assert trainer._metrics["train"]["rewards/failed"] == [1]


def test_a_reward_that_skips_a_whole_group_has_not_failed(tmp_path):
    rewards = [returning([None] * 4 + [0.0] * 12), returning([1.0, 0.0] * 8)]
    trainer = make_trainer(FastGRPOTrainer, make_model(), tmp_path, rewards, scale_rewards="none")
    assert scored(trainer)["advantages"][:2].tolist() == [0.5, -0.5]
    assert trainer._metrics["train"]["rewards/failed"] == [0]


def test_the_default_profile_does_not_magnify_rounding_into_an_advantage(tmp_path):
    rewards = returning([0.7, 0.7, 0.7, 0.701] + [0.0, 0.0, 0.0, 1.0] + [0.3] * 8)
    trainer = make_trainer(
        FastGRPOTrainer, make_model(), tmp_path, rewards, scale_rewards=settings().train.scale_rewards
    )
    tiny, real, flat, _ = scored(trainer)["advantages"].abs().view(4, 4)
    assert (tiny < real / 10).all()
    assert flat.max() < 1e-6
    assert trainer._metrics["train"]["frac_reward_zero_std"] == [0.5]


def test_a_real_end_token_stays_in_the_loss_when_it_is_also_the_padding(tmp_path):
    trainer = make_trainer(FastGRPOTrainer, make_model(), tmp_path, mask_truncated_completions=True)
    assert trainer._tokenizer.pad_token_id == EOS
    batch = scored(trainer)
    lengths = [len(completion) * (completion[-1] == EOS) for completion in COMPLETIONS * 2]
    assert batch["completion_mask"].sum(1).tolist() == (batch["ref_per_token_logps"] < 0).sum(1).tolist() == lengths


def test_checkpoints_rotate_and_leave_no_staging_folder(tmp_path):
    trainer = make_trainer(FastGRPOTrainer, make_model(), tmp_path, max_steps=3, save_steps=1, save_total_limit=2)
    trainer.args.save_strategy = "steps"
    trainer.train()
    assert sorted(path.name for path in tmp_path.iterdir() if path.is_dir()) == ["checkpoint-2", "checkpoint-3"]


def test_a_finished_line_is_refilled_while_others_still_decode(monkeypatch):
    model, rng = make_model(), random.Random(0)
    accept_layouts(model)
    prompts = [[rng.randrange(1, WORDS) for _ in range(rng.randrange(4, 9))] for _ in range(30)] * 2
    greedy, busy_at_refill, begin = Sampling(12, [EOS, 1, 2]), [], Decoder._refill

    def refill(decoder):
        busy, waiting = len(decoder.live), len(decoder.waiting)
        begin(decoder)
        busy_at_refill.extend([busy] * (len(decoder.waiting) < waiting))

    with for_generation(model):
        expected = dict(generate(model, prompts, greedy))
        monkeypatch.setitem(sampling.CACHE_TOKENS, "cpu", 130)
        monkeypatch.setattr(Decoder, "_refill", refill)
        assert dict(generate(model, prompts, greedy)) == expected
    assert any(busy_at_refill)


def test_batching_does_not_change_answers(monkeypatch):
    model = make_model()
    accept_layouts(model)
    with for_generation(model):
        together = dict(generate(model, PROMPTS, Sampling(8, [EOS])))
        monkeypatch.setitem(sampling.CACHE_TOKENS, "cpu", 1)
        assert dict(generate(model, PROMPTS, Sampling(8, [EOS]))) == together


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"temperature": 1}, [0.5, 0.3, 0.2, 0]),
        ({"temperature": 0.5}, [25 / 38, 9 / 38, 4 / 38, 0]),
        ({"temperature": 1, "top_k": 2}, [0.625, 0.375, 0, 0]),
        ({"temperature": 1, "top_p": 0.7}, [0.625, 0.375, 0, 0]),
        ({"temperature": 1, "min_p": 0.7}, [1, 0, 0, 0]),
    ],
)
def test_tokens_are_drawn_from_the_right_distribution(options, expected):
    torch.manual_seed(0)
    logits = torch.tensor([[0.5, 0.3, 0.2, 0]]).log()
    drawn = Sampling(1, [EOS], **options).draw(logits, torch.zeros(40_000, dtype=torch.long))
    assert (drawn.bincount(minlength=4) / 40_000).tolist() == pytest.approx(expected, abs=0.01)


@given(st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=6), min_size=1, max_size=12))
def test_a_tree_has_one_node_for_each_distinct_prefix(sequences):
    built = PrefixTree(sequences, torch.device("cpu"))
    assert len(built.tokens) == len({tuple(s[:end]) for s in sequences for end in range(1, len(s) + 1)})
    assert [built.tokens[path].tolist() for path in built.paths] == sequences
    assert all(built.positions[path].tolist() == list(range(len(path))) for path in built.paths)


def test_generation_leaves_bfloat16_weights_bit_identical():
    model = make_model(dtype=torch.bfloat16).train()
    accept_layouts(model)
    before = copy.deepcopy(model.state_dict())
    for _ in range(100):
        with for_generation(model):
            list(generate(model, PROMPTS[:1], Sampling(1, [EOS])))
    torch.testing.assert_close(model.state_dict(), before, atol=0, rtol=0)
    assert all(module.training for module in model.modules())


@pytest.mark.parametrize(
    ("architecture", "options", "reason"),
    [("mistral", {}, "mistral architecture"), ("llama", {"repetition_penalty": 1.2}, "repetition_penalty")],
)
def test_what_cannot_be_shared_trains_on_trls_path_and_says_so(architecture, options, reason, tmp_path, caplog):
    trainer = make_trainer(FastGRPOTrainer, make_model(architecture), tmp_path, **options)
    assert trainer.train().global_step == 2
    assert not trainer.shares_generation
    assert reason in caplog.text
