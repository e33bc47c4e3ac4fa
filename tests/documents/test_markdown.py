"""What is code and what is text, in the Markdown of site generators."""

import pytest
from samples import answering, translated


@pytest.mark.parametrize(
    "code",
    [
        "import Chart from './chart'\nimport {\n  One,\n  Two\n} from \"lib\";",
        "export const meta = {\n  title: 'my page',\n\n  draft: true\n}",
        "{% highlight ruby linenos %}\ndef hello\n\n  puts word\nend\n{% endhighlight %}",
        "{{< highlight go >}}\nreturn nothing\n\nbreak here\n{{< /highlight >}}",
        ":::{code-block} python\nimport this\n:::",
        "$$\nfirst\n\n- second\n$$",
        '--8<-- "parts/the intro.md"',
        "{!docs/first steps.md!}",
        "<<< @/snippets/first file.js",
        "[!INCLUDE [the note](note.md)]",
        "{/* a note\n\nto self */}",
        "[TOC]",
        "[gallery]",
        '[contact-form id="4" title="write to us"]',
        "![[ground floor.png|300]]",
        "::: shop.cart",
    ],
)
def test_code_stays(code):
    result, _ = translated("a.md", f"Before.\n\n{code}\n\nAfter.\n", seen=(seen := []))
    assert result == f"BEFORE.\n\n{code}\n\nAFTER.\n" and seen == ["Before.", "After."]


@pytest.mark.parametrize(
    "expected",
    [
        '!!! note "READ THIS"\n\n    ONE PART.\n\n\n    ANOTHER.\n\n        kept code\n\nEND.',
        '???+ tip inline end "MORE"\n    - AN ITEM\n\n    !!! danger\n        INNER TEXT.',
        "!!! info inline end\n    SOME TEXT.",
        '=== "FIRST TAB"\n\n    SOME TEXT.\n\n=== "SECOND TAB"\n    ```\n    kept\n    ```',
        '- AN ITEM\n\n    !!! note "A TITLE"\n        SOME TEXT.',
        ":::tip[A TITLE]\nSOME TEXT.\n:::\n\n::: warning TAKE CARE\nMORE TEXT.\n:::",
        "TEXT.[^a]\n\n[^a]: A NOTE.\n\n    ITS SECOND PARAGRAPH.",
        "TERM\n\n:   ITS MEANING.\n\n    MORE OF IT.",
        "SEE [[first steps]], [[shop#cart|THE CART]] AND [[1]](notes.html).",
        'SEE [button url="a"]THE SHOP[/button] OR [my_list] [@bell2020, p. 3] [IF NEEDED].',
        "SEE {doc}`first steps` AND <Tip items={['one', 'two']}>THE REST</Tip>.",
        "IMPORT THE LIST FROM 'THERE' FIRST.",
    ],
)
def test_text_among_code_is_translated(expected):
    source = expected.lower().replace("tip items", "Tip items").replace("/tip", "/Tip")
    assert translated("a.md", source) == (expected, [])
    assert translated("a.md", source, str) == (source, [])


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("> [!faq]- Is it free\n> Yes it is", ["Is it free<br>Yes it is"]),
        ("Cart\n: What you buy\n: A trolley", ["Cart", "What you buy", "A trolley"]),
        (
            "**Name:** a cart\n**Size:** big",
            ["<span>Name:</span> a cart<br><span>Size:</span> big"],
        ),
        ("**Prices**\nAll are net", ["<span>Prices</span><br>All are net"]),
        ("It is open.\nCome in", ["It is open.<br>Come in"]),
        ("Ask Mr.\nBell or\nAnna", ["Ask Mr. Bell or Anna"]),
    ],
)
def test_separate_lines_stay_apart(source, expected):
    assert translated("a.md", source, seen=(seen := []))[0].count("\n") == source.count("\n")
    assert seen == expected


def test_a_wiki_links_label_stays_in_the_link():
    result, _ = translated("a.md", "See [[Fees|what it costs]].", seen=(seen := []))
    assert result == "SEE [[Fees|WHAT IT COSTS]]." and seen[0] == "what it costs"


def test_front_matter_with_mixed_line_ends():
    assert translated("a.md", "---\ra: b\n---\nGo")[0] == "---\ra: b\n---\nGO"


def test_a_word_in_brackets_may_be_a_shortcode():
    result, [warning] = translated("a.md", "Put [products] here")
    assert result == "PUT [products] HERE" and "'[products]'" in warning


def test_each_part_of_a_paragraph_keeps_its_own_lines():
    result, _ = translated("a.md", "> [!tip] A rather long title here\n> Go\n> on")
    assert result == "> [!tip] A RATHER LONG TITLE HERE\n> GO\n> ON"


def test_links_follow_a_translated_heading():
    page = (
        "# {0}\n\n# {0}\n\n# Own {{#own}}\n\n[1](#{1}) [2](#{1}-1) [3](#own) [4](#top)\n"
        '<a href="#{1}">5</a> `[6](#first-steps)`\n\n[7]: #{1}\n\n```\n[8](#first-steps)\n```\n'
    )
    for heading, slug in (("Größe & Maß", "größe--maß"), ("पहला कदम", "पहला-कदम")):
        model = answering({"First steps!": heading, "Own": "Own"})
        result = translated("a.md", page.format("First steps!", "first-steps"), model)
        assert result == (page.format(heading, slug), [])


def test_a_link_to_a_heading_of_another_file_gets_a_warning():
    _, [warning] = translated("a.md", "Go.\n\n[a](b.md#setup) [c](https://c.example/d.md#e)")
    assert warning.startswith("line 3: this link") and "b.md#setup" in warning


def test_an_ordinal_loses_its_raised_ending():
    model = answering({"The 2nd day": "Der 2. Tag"})
    assert translated("a.md", "The 2<sup>nd</sup> day", model)[0] == "Der 2. Tag"
