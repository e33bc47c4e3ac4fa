import pytest

from orchestrator.evaluation import metrics
from orchestrator.evaluation.gate import forgets, judge
from orchestrator.evaluation.off_target import off_target_percent
from orchestrator.evaluation.worst import describe, worst_lines
from orchestrator.languages import Direction
from orchestrator.plan.gate import Gate
from orchestrator.store.records import Assessment, Point, Sample
from orchestrator.text.layer import TextTranslation
from orchestrator.text.warnings import TextWarning

REFERENCES = [f"the {n} quick brown foxes jump over the lazy dog" for n in range(40)]


@pytest.mark.parametrize(
    ("code", "tokenizer"), [("cs", "13a"), ("zh-Hant", "zh"), ("ja", "ja-mecab")]
)
def test_bleu_uses_the_languages_tokenizer(code, tokenizer):
    assert f"tok:{tokenizer}" in metrics.score(["a"], ["a"], code, 0).bleu_signature


@pytest.mark.parametrize(
    ("code", "text", "tokenizer"),
    [
        ("wuu", "今朝天气蛮好个", "zh"),
        ("lzh", "學而時習之不亦說乎", "zh"),
        ("nan", "今仔日天氣真好", "zh"),
        ("cmn", "约翰・史密斯打开 Settings", "zh"),
        ("nan", "Kin-á-ji̍t thiⁿ-khì chin hó", "13a"),
        ("shn", "မႂ်ႇသုင်ၶႃႈယူႇလီယူႇႁႃႉ", "char"),
        ("th", "วันนี้อากาศดีมาก", "char"),
        ("ii", "ꆈꌠꁱꂷꉙꄉ", "char"),
        ("ryu", "今日やいい天気やいびーんやー", "ja-mecab"),
        ("jje", "오늘 날씨가 잘도 좋수다", "ko-mecab"),
    ],
)
def test_bleus_tokenizer_follows_the_script(code, text, tokenizer):
    score = metrics.score([text, "OK"], [text, "OK"], code, 0)
    assert f"tok:{tokenizer}" in score.bleu_signature and score.bleu == pytest.approx(100)


def test_a_quotation_does_not_change_the_tokenizer():
    text = [*REFERENCES, "the word 水 means water"]
    assert "tok:13a" in metrics.score(text, text, "en", 0).bleu_signature


def test_a_measured_loss_counts_even_if_it_may_be_chance():
    def loss(spoilt):
        after = ["nothing"] * spoilt + REFERENCES[spoilt:]
        return metrics.forgetting(REFERENCES, after, REFERENCES, "en")

    assert loss(0).p_value is None and not forgets(loss(0), Gate())
    assert loss(1).p_value > 0.05 > loss(10).p_value
    assert loss(1).upper_bound > loss(1).bleu > 0.5 and forgets(loss(1), Gate())


def test_copies_and_other_languages_are_off_target():
    pair = ("The children play in the garden.", "Die Kinder spielen hinter dem Haus im Garten.")
    outputs = [pair[1], pair[0], "Les enfants jouent dans le jardin derrière la maison.", pair[1]]
    assert off_target_percent(outputs, [pair] * 4, "de", ["en", "de", "fr"]) == 50


@pytest.mark.parametrize(("off_target", "passed"), [(10, True), (11, False)])
def test_the_gate_refuses_output_in_the_wrong_language(off_target, passed):
    scores = {"valid": {"de-en": metrics.score(REFERENCES, REFERENCES, "en", off_target)}}
    assessment = Assessment(scores=scores, forgetting={}, samples=[])
    verdict = judge(assessment, [Direction("de", "en")], Gate())
    assert verdict.passed == passed == ("wrong language" not in "".join(verdict.reasons))


@pytest.mark.parametrize(
    ("losses", "remedy"),
    [
        ([(5.0, 4.0), (3.5, 3.4)], "raise max_steps to 600"),
        ([(3.0, 4.0), (0.5, 4.2)], "so add text"),
        ([(5.0, 4.0), (4.0, 4.5)], "translate each other"),
    ],
)
def test_a_refusal_names_the_language_and_gives_one_remedy(losses, remedy):
    curve = [
        Point(step=100 * n, train_loss=own, valid_loss=valid, learning_rate=0, tokens_per_second=0)
        for n, (own, valid) in enumerate(losses, 1)
    ]
    scores = {"valid": {"pt-BR-en": metrics.score(["no"] * 40, REFERENCES, "en", 50)}}
    assessment = Assessment(scores=scores, forgetting={}, samples=[])
    first, second = judge(assessment, [Direction("pt-BR", "en")], Gate(), curve).reasons
    assert first.startswith("Portuguese (BR) to English: ") and first.count(remedy) == 1
    assert second.endswith("above max_off_target 10")


def test_the_worst_lines_are_those_with_the_flaw():
    right = "the dog sleeps"
    good, near, far = (
        Sample(direction="de-en", source="\x1b[2J", reference=right, output=output, before=before)
        for output, before in [(right, "x"), ("the dog dog", right), ("zzz", "zzz")]
    )
    warnings = [[], [TextWarning("looping", "dog")], [TextWarning("number", "2")]]
    worst = worst_lines([good, near, far], [TextTranslation([""], 0, 0, w, True) for w in warnings])
    assert worst == {
        "unlike": [far, near, good],
        "looping": [near],
        "damaged": [far],
        "worse": [near],
    }
    assert "\x1b" not in describe([near]) and "before" in describe([near])
