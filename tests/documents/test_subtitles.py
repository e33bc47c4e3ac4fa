"""Sentences that run over lines and cues."""

# ruff: noqa: E501

import re

import pytest
from samples import answering, translated


def subtitles(*cues, pause=0):
    def time(seconds):
        return f"00:{seconds // 60:02}:{seconds % 60:02},000"

    starts = (number * (2 + pause) for number in range(len(cues)))
    return "".join(
        f"{number}\n{time(start)} --> {time(start + 2)}\n{text}\n\n"
        for number, (start, text) in enumerate(zip(starts, cues, strict=True), start=1)
    )


def sentences(*cues, **timing):
    translated("a.srt", content := subtitles(*cues, **timing), seen=(seen := []))
    assert translated("a.srt", content, str)[0] == content
    return seen


@pytest.mark.parametrize(
    ("cues", "expected"),
    [
        (["You must never", "feed the bears."], ["You must never feed the bears."]),
        (["You must never...", "...feed the bears."], ["You must never feed the bears."]),
        (["<i>You must never</i>", "<i>feed them.</i>"], ["You must never feed them."]),
        (["YOU MUST NEVER", "FEED THEM."], ["YOU MUST NEVER FEED THEM."]),
        (["Do not tell", "Anna about it."], ["Do not tell Anna about it."]),
        (["Do not ask Mr.", "Bell today."], ["Do not ask Mr. Bell today."]),
        (["Stop. You must not", "go in. Wait."], ["Stop.", "You must not go in.", "Wait."]),
        (["- Yes?\n- Do not", "go\nin", "there."], ["Yes?", "Do not go in there."]),
        (["I wonder...", "Come in."], ["I wonder...", "Come in."]),
        (["But I", "- Be quiet."], ["But I", "Be quiet."]),
        (["But I", "ANNA: Be quiet."], ["But I", "ANNA: Be quiet."]),
        (["[door slams]", "who is it?"], ["[door slams]", "who is it?"]),
        (["PARIS, 1920", "It was cold."], ["PARIS, 1920", "It was cold."]),
        (["♪ over the hills ♪", "♪ and away ♪"], ["over the hills", "and away"]),
        (['<font color="red">Run,</font>\n<font color="blue">no.</font>'], ["Run,", "no."]),
    ],
)
def test_the_model_gets_whole_sentences(cues, expected):
    assert sentences(*cues) == expected


def test_after_a_pause_a_capital_starts_a_sentence():
    assert sentences("Two years later", "We met.", pause=5) == ["Two years later", "We met."]


@pytest.mark.parametrize(
    ("cues", "translation", "expected"),
    [
        (["You must never", "feed the bears."], "Füttern Sie nie die Bären.", "Füttern Sie|nie die Bären."),
        (["<i>I think...</i>", "<i>...he is ill.</i>"], "Ich glaube, er ist krank.", "<i>Ich glaube,...</i>|<i>...er ist krank.</i>"),
        (["<i>You must</i>\n<i>not go</i>", "in there."], "Du darfst da nicht rein.", "<i>Du darfst</i>\n<i>da</i>|nicht rein."),
        (["Thank", "you."], "Danke.", "Danke.|Danke."),
        (["<i>Thank</i>\n<i>you.</i>"], "Danke.", "<i>Danke.</i><i></i>"),
        (["If it rains", "we stay at home."], "如果明天下雨，我们就留在家里。", "如果明天下雨，|我们就留在家里。"),
        (["We saw", "<b>it</b> go."], '<span id="1">Es ging schnell</span> fort.', "<b>Es ging</b>|<b>schnell</b> fort."),
    ],
)  # fmt: skip
def test_a_translation_is_divided_among_the_cues(cues, translation, expected):
    result = translated("a.srt", subtitles(*cues), lambda text: translation)
    assert result == (subtitles(*expected.split("|")), [])


def test_a_sentence_stays_in_its_own_cues():
    answers = {"No.": "Nein, ganz und gar nicht, niemals.", "Do not go.": "Geh nicht."}
    result, _ = translated("a.srt", subtitles("No. Do not", "go."), answering(answers))
    assert result == subtitles("Nein, ganz und gar nicht, niemals. Geh", "nicht.")


def test_webvtt_joins_the_cues_of_one_speaker():
    cues = ["<v Ann>You must never", "<v Ann>mix salt &amp; ice", "<v Bob>or so.</v>"]
    content = "WEBVTT\n\n" + subtitles(*cues).replace(",000", ".000")
    result, _ = translated("a.vtt", content, seen=(seen := []))
    assert seen == ["You must never mix salt & ice", "or so."]
    assert result.lower() == content.lower() and "<v Ann>MIX SALT &amp; ICE\n" in result


def test_captions_without_punctuation_say_where_they_were_cut():
    content = subtitles(*(f"and word {letter}" for letter in "abcdefghij"))
    result, [warning] = translated("a.srt", content)
    assert result == content.upper() and re.match("line 35: no sentence ends.*word i", warning)
