import json

import pytest
from moe_samples import EXAMPLES

from swot import InputError
from swot.cli.main import run
from swot.workloads import litemoe
from swot.workloads.litemoe import Settings

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

SHAPE = {
    "vocab_size": 64, "hidden_size": 32, "intermediate_size": 16, "num_hidden_layers": 4,
    "num_attention_heads": 2, "num_key_value_heads": 2, "num_experts_per_tok": 3,
    "initializer_range": 0.2, "eos_token_id": 1, "bos_token_id": 1, "pad_token_id": 0,
}  # fmt: skip
FAMILIES = {
    "granitemoe": {"num_local_experts": 8},
    "mixtral": {"num_local_experts": 8},
    "olmoe": {"num_experts": 8},
    "qwen3_moe": {"num_experts": 8, "moe_intermediate_size": 16},
    "gpt_oss": {"num_local_experts": 8, "head_dim": 16},
}
EXPERT_BYTES = 3 * 32 * 16 * 4
IDS = torch.randint(2, 64, (2, 5), generator=torch.Generator().manual_seed(0))


@pytest.fixture(autouse=True)
def one_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


def tiny(family="granitemoe", **options):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, **SHAPE, **FAMILIES[family])
    return transformers.AutoModelForCausalLM.from_config(config, **options).eval()


def logits(model, ids=IDS):
    options = {"max_new_tokens": 12, "min_new_tokens": 12, "do_sample": False}
    output = model.generate(ids, **options, output_logits=True, return_dict_in_generate=True)
    return torch.stack(output.logits)


@pytest.mark.parametrize(
    ("family", "options"),
    [
        *((family, {}) for family in FAMILIES),
        ("granitemoe", {"dtype": torch.bfloat16}),
        ("granitemoe", {"dtype": torch.bfloat16, "experts_implementation": "eager"}),
    ],
)
def test_exact_mode_gives_the_model_s_own_tokens(family, options):
    model = tiny(family, **options)
    plain = logits(model)
    with litemoe.Offload(model) as offload:
        stored = logits(model)
    assert offload.cost.loads > 32  # so experts were evicted, and came back
    assert torch.equal(stored.argmax(-1), plain.argmax(-1))
    torch.testing.assert_close(stored, plain, rtol=1e-4, atol=1e-4)
    assert torch.equal(logits(model), plain)


def test_experts_run_from_a_bounded_pool_and_every_copy_is_counted():
    model = tiny()
    with litemoe.Offload(model, Settings(memory=10 * EXPERT_BYTES)) as offload:
        pool = offload.store.pool
        assert sum(slots.nbytes for slots in pool.values()) == 10 * EXPERT_BYTES
        logits(model)
        assert pool["down_proj"]._version == offload.cost.loads  # torch's own count of writes
        assert offload.cost.bytes == offload.cost.loads * EXPERT_BYTES
    with litemoe.Offload(model, Settings(memory="100%")) as offload:
        before = logits(model)
        offload.store.pool["down_proj"].zero_()
        assert not torch.allclose(logits(model), before)


def test_a_tolerance_holds_only_for_its_task():
    model = tiny()
    plain = logits(model)
    with litemoe.Offload(model, Settings(memory="50%", tolerance={"easy": 0.2})) as offload:
        assert torch.allclose(logits(model), plain, atol=1e-4)
        with offload.task("hard", "easy"):
            mixed = logits(model)
    assert torch.allclose(mixed[:, 0], plain[:, 0], atol=1e-4)
    assert not torch.allclose(mixed[:, 1], plain[:, 1], atol=1e-2)
    assert 0 < offload.cache.most_lost <= 0.2


def test_replacing_loads_less_than_skipping_and_skipping_less_than_exact():
    model, loads = tiny(), []
    for tolerance, replace in [(0.2, True), (0.2, False), (0, False)]:
        settings = Settings(memory="50%", tolerance=tolerance)
        with litemoe.Offload(model, settings, replace=replace) as offload:
            for token in range(64):
                model(torch.tensor([[token]]))
        loads.append(offload.cost.loads)
    assert loads[0] < loads[1] < loads[2]


def test_replaying_a_recorded_trace_counts_the_bytes_that_the_model_moves():
    model, settings = tiny(), Settings(memory="50%")
    answers, report = litemoe.generate(model, [("a", [5, 6, 7])], settings, max_new_tokens=20)
    fed = [answer._replace(generated=answer.generated[:-1]) for answer in answers]
    replayed = litemoe.plan(litemoe.record(model, fed), settings)
    assert replayed.tokens == report.tokens
    for peer in ("on_demand", "lru", "belady"):
        assert replayed.baselines[peer] == report.baselines[peer]
    assert report.baselines["belady"] <= report.bytes < report.baselines["on_demand"]


def test_reordered_batches_answer_each_prompt_as_it_would_be_alone():
    model = tiny()
    prompts = [("long", [9, 8, 7]), ("short", [3]), ("long", [4, 5]), ("short", [6, 2, 2, 9])]
    seen = [litemoe.Answer("long", [2], [3] * 9), litemoe.Answer("short", [2], [3])]
    answers, report = litemoe.generate(
        model, prompts, Settings(batch=2), max_new_tokens=6, fit=litemoe.record(model, seen)
    )
    assert report.longest_wait_batches == 1
    for (_, ids), answer in zip(prompts, answers, strict=True):
        alone = model.generate(torch.tensor([ids]), max_new_tokens=6, do_sample=False)
        assert [*answer.prompt, *answer.generated] == alone[0].tolist()


def test_what_cannot_be_offloaded_is_refused():
    with pytest.raises(InputError, match="no mixture-of-experts"):
        litemoe.Offload(torch.nn.Linear(2, 2))
    model = tiny()
    with pytest.raises(InputError, match="fit: has 6 layers"):
        litemoe.Offload(model, fit=litemoe.load_trace(EXAMPLES / "routes.csv"))
    with pytest.raises(InputError, match="device"):
        litemoe.Offload(model, device="abacus")
    with litemoe.Offload(model), pytest.raises(InputError, match="already"):
        litemoe.Offload(model)


def test_the_command_runs_a_saved_model_and_records_it(tmp_path, capsys):
    from tokenizers import Tokenizer, models, pre_tokenizers

    words = Tokenizer(models.WordLevel({f"w{n}": n for n in range(64)}, unk_token="w2"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    transformers.PreTrainedTokenizerFast(tokenizer_object=words).save_pretrained(tmp_path / "model")
    tiny().save_pretrained(tmp_path / "model")
    (tmp_path / "chat.txt").write_text("w5 w6\n\nw7 w8 w9\n")
    arguments = ["--model", tmp_path / "model", "--record", tmp_path / "chat.npz", "--json"]
    assert (
        run(["litemoe", *map(str, [tmp_path / "chat.txt", *arguments, "--max-new-tokens", 4])]) == 0
    )
    report = json.loads(capsys.readouterr().out)
    assert len(report["answers"]) == 2 and report["bytes"] == report["loads"] * EXPERT_BYTES
    trace = litemoe.load_trace(tmp_path / "chat.npz")
    assert [len(request.prompt) for request in trace.requests] == [2, 3]
