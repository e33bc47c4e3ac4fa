"""Word files, which python-docx writes and reads back."""

import io

import docx
import pytest
from docx.enum.style import WD_STYLE_TYPE
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls, qn
from samples import answering, shout, translated


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def field(instruction, result=None):
    def mark(kind):
        return f'<w:r><w:fldChar w:fldCharType="{kind}"/></w:r>'

    shown = mark("separate") + run(result) if result else ""
    return f"{mark('begin')}<w:r><w:instrText>{instruction}</w:instrText></w:r>{shown}{mark('end')}"


def word(*paragraphs, model=shout, **languages):
    """The translated document, and what the model was given."""
    document, seen = docx.Document(), []
    document.styles.add_style("Aside", WD_STYLE_TYPE.CHARACTER).font.hidden = True
    html_code = document.styles.add_style("HTML Code", WD_STYLE_TYPE.CHARACTER)
    html_code.style_id = "CodeHTML1"
    document.styles.add_style("Command", WD_STYLE_TYPE.CHARACTER).base_style = html_code
    for place, content in enumerate(paragraphs):
        document.element.body.insert(place, parse_xml(f"<w:p {nsdecls('w')}>{content}</w:p>"))
    document.save(file := io.BytesIO())
    assert translated("a.docx", file.getvalue(), str, **languages) == (file.getvalue(), [])
    result, warnings = translated("a.docx", file.getvalue(), model, seen=seen, **languages)
    assert not warnings
    return docx.Document(io.BytesIO(result)), seen


def texts(document):
    return ["".join(t.text or "" for t in p._p.iter(qn("w:t"))) for p in document.paragraphs]


@pytest.mark.parametrize("hidden", ["<w:vanish/>", '<w:rStyle w:val="Aside"/>'])
def test_hidden_text_is_no_part_of_the_sentence(hidden):
    note = run("a long remark that nobody is meant to see ", hidden)
    document, seen = word(run("Pay the ") + note + run("bill. Then go."))
    assert seen == ["Pay the bill.<br> Then go."]
    first, kept, last = document.paragraphs[0].runs
    assert (first.text, last.text) == ("PAY THE BILL.", " THEN GO.")
    assert kept.text.startswith("a long") and (kept.font.hidden or kept.style.font.hidden)


def test_what_only_seems_hidden_is_translated_and_an_index_entry_is_no_word():
    shown = run("now", '<w:rStyle w:val="Aside"/><w:vanish w:val="0"/>')
    document, seen = word(run("Pay the") + field('XE "bill"') + run(" bill ") + shown)
    assert seen == ["Pay the bill <span>now</span>"] and 'XE "bill"' in document.element.xml


def test_code_styles_stay():
    block = '<w:pPr><w:pStyle w:val="MacroText"/></w:pPr>' + run("end if")
    document, _ = word(run("Run ") + run("make all", '<w:rStyle w:val="Command"/>'), block)
    assert texts(document) == ["RUN make all", "end if"]


def test_an_ordinal_loses_its_raised_ending_and_a_power_keeps_it():
    raised = '<w:vertAlign w:val="superscript"/>'
    content = run("The 21") + run("st", raised) + run(" has 5 m") + run("2", raised)
    assert word(content)[1] == ["The 21st has 5 m<span>2</span>"]


def test_fields_that_show_text_are_translated():
    def simple(instruction, text):
        return f'<w:fldSimple w:instr="{instruction}">{run(text)}</w:fldSimple>'

    document, _ = word(
        run("See ") + simple("HYPERLINK a.html", "our terms") + run(" on ") + simple("DATE", "May"),
        run("See ") + field(r"REF _Ref7 \h", "Late fees") + field(r"REF _Ref7 \r", "(a)"),
        simple("REF _Ref7", "Late fees"),
    )
    assert texts(document) == ["SEE OUR TERMS ON May", "SEE LATE FEES(a)", "LATE FEES"]


def test_a_drop_cap_is_the_first_letter_of_its_paragraph():
    initial = '<w:pPr><w:framePr w:dropCap="drop"/></w:pPr>' + run("T")
    document, _ = word(initial, run("he end"), model=answering({"The end": "Das Ende"}))
    assert texts(document) == ["D", "as Ende"]


@pytest.mark.parametrize(
    ("target", "attribute", "value"),
    [
        ("de", "val", "de-DE"),
        ("sr-Latn", "val", "sr-Latn-RS"),
        ("zh-Hant", "eastAsia", "zh-TW"),
        ("he", "bidi", "he-IL"),
    ],
)
def test_the_proofing_language_is_the_targets(target, attribute, value):
    document, _ = word(run("Go", '<w:lang w:val="en-GB"/>'), target=target)
    for part in (document.element, document.styles.element):
        assert set(part.xpath(f"//w:lang/@w:{attribute}")) == {value}


def test_a_paragraph_runs_as_its_language_does():
    def tags(element):
        return [child.tag.rpartition("}")[2] for child in element]

    centred = '<w:pPr><w:keepNext/><w:jc w:val="center"/></w:pPr>'
    document, _ = word(centred + run("Go", '<w:b/><w:sz w:val="30"/>'), run("On"), target="ar")
    first, second = document.paragraphs
    assert tags(first._p.pPr) == ["keepNext", "bidi", "jc"] and tags(second._p.pPr) == ["bidi"]
    assert tags(first.runs[0]._r.rPr) == ["b", "bCs", "sz", "szCs", "rtl", "lang"]

    document, _ = word("<w:pPr><w:bidi/></w:pPr>" + run("a", "<w:rtl/>"), source="ar", target="en")
    assert document.element.xpath("//w:bidi/@w:val") == ["0"]
    assert not document.paragraphs[0].runs[0].font.rtl
