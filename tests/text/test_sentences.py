"""Where lines are cut into sentences. In the examples, | marks each cut."""

import random

import pytest

from orchestrator.text.sentences import split_sentences

STAND_IN = "\U000f0000"
STYLES = [
    *"\"\" '' “” ‘’ „“ „” ‚‘ ”” «» »« »» ‹› 「」 『』 《》 () [] {} <> （） 【】".split(),
    ("« ", " »"),
    ("«\xa0", "\xa0»"),
]


def marked(text, language):
    return "|".join(split_sentences(text.replace("|", ""), language))


@pytest.mark.parametrize("seed", range(40))
def test_a_paragraph_is_split_whatever_encloses_it(seed):
    chance = random.Random(seed)
    for _ in range(20):
        text = "| ".join(
            f"Room {number} isn't as big as the children's hall{chance.choice('.!?')}"
            for number in range(chance.randint(2, 10))
        )
        for opening, closing in chance.sample(STYLES, chance.randint(1, 2)):
            text = opening + text + (closing if chance.random() < 0.8 else "")
        text = chance.choice(["", "She wrote: ", "We read it.| "]) + text
        assert marked(text, "en") == text


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("en", 'He said "Stop! Now." and left.'),
        ("en", '"Stop! Now." he said.| We stopped.'),
        ("en", 'He said "Stop! Now."| We stopped.'),
        ("en", '"Stop!| Now."'),
        ("en", '"Why?" asked the cook.| "Because."'),
        ("en", 'She cried "Help!".| I ran.'),
        ("en", "The key (see p. 4. It is red) opens it.| Go in."),
        ("en", "(It rained.| We stayed.)| Then it cleared."),
        ("en", '"Take \'em all."| "The dogs\' too?"'),
        ("en", "It was built in May.[1]| It fell in June.[12][3]| Nobody knows why."),
        ("en", "**Do not open it.**| It is hot."),
        ("de", "Sie ist (wirklich!) Ärztin.| Er nicht."),
        ("de", "Er rief „Halt! Sofort!“, und wir hielten."),
        ("fr", "« Il pleut.| Tu viens ? »| Elle refuse."),
        ("ja", "「待って。今行く。」と彼は言った。|私は待った。"),
        ("zh", "“下雨了。|我们回家吧。”|他点了头。"),
    ],
)
def test_quotations(language, text):
    assert marked(text, language) == text


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("ro", "Am vorbit cu dl. Pop și cu dna. Radu la nr. 5 pe str. Morii.| Apoi am plecat."),
        ("ro", "Vezi pag. 12 din I. L. Caragiale.| Drumul are 5 km.| E lung."),
        ("cs", "Přijel např. Petr a MUDr. Malý.| V lese žije vlk.| Bojíme se."),
        ("cs", "Narodil se 5. května za Karla IV. Lucemburského.| Byl to kovář."),
        ("de", "Sie wohnt im 3. Stock.| Sie kam 1990.| Er blieb."),
        ("de", "1.| Öffnen Sie die Tür."),
        ("tr", "Doç. Dr. Ali 3. sınıfta ders verir.| Sonra eve gider."),
        ("sv", "Vi såg t.ex. Lund och bl.a. Malmö.| Det regnade."),
        ("lt", "Tai miestai, pvz. Kaunas.| Jie dideli."),
        ("fr", "M. Roux lit J.-P. Sartre.| Il dort."),
        ("hi", "डॉ. शर्मा कल आए।| वे आज गए।"),
        ("it", "vado a casa.| poi dormo."),
        ("en", "I chose plan B.| He did not."),
        ("en", "It weighs approx. 40 kg, max. 50.| Prices are incl. VAT.| Order qty. 12 now."),
        ("en", "It costs est. $90.| They waited.| 12 of them left."),
    ],
)
def test_abbreviations_ordinals_and_initials(language, text):
    assert marked(text, language) == text


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("th", "ดร. สมชาย เกิดเมื่อ พ.ศ. 2520 ที่เชียงใหม่"),
        ("th", "ถ้าพรุ่งนี้ฝนตกหนัก เราจะอยู่ที่บ้านทั้งวัน"),
        ("th", "ขอบคุณมากครับ| พรุ่งนี้เราจะมาอีก"),
        ("th", "เราจะอยู่ที่บ้าน.| พรุ่งนี้ฝนตก."),
        ("th", "| ".join(["ห้องนี้มีหน้าต่างบานใหญ่มองเห็นสวนหลังบ้าน และมีโต๊ะไม้สองตัว"] * 4)),
        ("km", "ខ្ញុំទៅផ្សារ។| គាត់ទិញត្រី សាច់ ។ល។ នៅទីនោះ។"),
        ("bo", "ང་འགྲོ་གི་ཡིན།| ཁོ་སྡོད་ཀྱི་རེད།"),
    ],
)
def test_scripts_without_our_full_stop(language, text):
    assert marked(text, language) == text


@pytest.mark.parametrize("language", ["en", "de", "cs", "ro", "ru", "hsb"])
def test_a_stand_in_is_a_capitalised_word(language):
    text = "Otto fotografiert.| # telefoniert mit #.| # wartet.#| Anna liest datei.#x heute."
    assert marked(text.replace("#", STAND_IN), language) == text.replace("#", STAND_IN)


PIECES = [
    *"word Word dl 5 IV A . . ! ? … , 。 ។ । ครับ ห้องนี้มีหน้าต่าง と * [1] İ ß".split(),
    *" " * 8,
    *"\"'“”„«»()[]<>「」\xa0\n\t\0\u0301\ud800",
    STAND_IN,
]


@pytest.mark.parametrize("language", ["en", "de", "ro", "ru", "el", "th", "ja", "xyz"])
def test_the_parts_add_up_to_the_line(language):
    chance = random.Random(language)
    for length in [*range(1, 60)] * 5 + [20_000]:
        line = "".join(chance.choices(PIECES, k=length))
        parts = split_sentences(line, language)
        assert "".join(parts) == line and all(parts)


@pytest.mark.parametrize(("language", "sentence"), [("en", " Dr. Lee is in."), ("zh", "下雨了。")])
def test_a_very_long_line_is_cut_like_a_short_one(language, sentence):
    assert split_sentences(sentence * 3000, language) == [sentence] * 3000
