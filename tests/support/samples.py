"""A small file of each format, and translators that need no model."""

import html
import io
import re
import subprocess

import docx
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from orchestrator.documents.document import Document
from orchestrator.languages import Direction
from orchestrator.text.layer import TextTranslation

_KEPT = r"(<code\b.*?</code>|<script.*?</script>|<[^<>]*>|&#?\w+;|%(?:\(\w+\))?\w|\{+[^{}]*\}+|\n)"


def shout(text):
    """Words in capitals; tags and placeholders as they are."""
    parts = re.split(_KEPT, text, flags=re.DOTALL)
    return "".join(part if place % 2 else part.upper() for place, part in enumerate(parts))


def translated(name, content, change=shout, target="de", seen=None, source="en"):
    """The file and the warnings, with `change` for a model. `seen` gets what the model is given."""

    def translate(texts):
        if seen is not None:
            seen.extend(html.unescape(re.sub(r' id="\d+"', "", text.content)) for text in texts)
        return [TextTranslation([change(text.content)], 0, 0) for text in texts]

    is_text = isinstance(content, str)
    document = Document(name, content.encode() if is_text else content, Direction(source, target))
    result, findings, _ = document.translate(translate)
    return result.decode() if is_text else result, list(map(str, findings))


def answering(answers):
    """A model that knows these texts, and copies all others."""
    return lambda text: answers.get(text, text)


def msgfmt_errors(catalogue):
    """What gettext says against a catalogue whose fuzzy marks have been removed."""
    reviewed = re.sub(r"(?m)^#, fuzzy(\n|(?=,))", lambda mark: "" if mark[1] else "#", catalogue)
    command = ["msgfmt", "--check", "--output-file=-", "-"]
    done = subprocess.run(command, input=reviewed.encode(), capture_output=True)
    return done.stderr.decode() if done.returncode else ""


PO = r"""# A comment
#, fuzzy
msgid ""
msgstr ""
"Project-Id-Version: shop 1\n"
"Language-Team: A long name that someone has "
"wrapped\n"
"Language: \n"
"Content-Type: text/plain; charset=CHARSET\n"
"Plural-Forms: nplurals=INTEGER; plural=EXPRESSION;\n"

#: cart.py:3
#, python-format
msgid "Hello, %(name)s. Open <a href=\"/c\">your cart</a>."
msgstr ""

msgid   "Done"
msgstr  "Fertig"
#| msgid "Usage"
msgctxt "help"
msgid ""
"\n"
"First line\n"
"\tsecond line\n"
msgstr ""

#, c-format
msgid "One file"
msgid_plural "%d files"
msgstr[0] ""
msgstr[1] ""

#, python-format
msgid "One dog"
msgid_plural "%d dogs"
msgstr[0] ""
msgstr[1] ""

#, python-brace-format
msgid "{n} cat"
msgid_plural "{n} cats"
msgstr[0] ""
msgstr[1] ""

#, fuzzy
#~ msgid "Old"
#~ msgstr ""

msgid "Last"
msgstr ""
"""

XLIFF_1 = """<?xml version='1.0' encoding='utf-8'?>
<xliff version='1.2' xmlns="urn:oasis:names:tc:xliff:document:1.2">
 <file original='é' source-language='en-US' datatype='html' >
  <body><!-- a note -->
   <trans-unit id='1'>
    <source>Press <g id='1'>Save &amp; close</g> for <x id='2' equiv-text="a > b"/> now</source>
    <note>Caf&#233;</note>
   </trans-unit>
   <trans-unit id='2'><source>A <bpt id='1'>&lt;b></bpt>big<ept id='1'>&lt;/b></ept> dog</source><target/></trans-unit>
   <trans-unit id='3'><source>Copy</source><target state='new'>Copy</target></trans-unit>
   <trans-unit id='4'><source>Done</source><target state='new'>Fertig</target></trans-unit>
   <trans-unit id='5'><source>Empty</source><target state='final'/></trans-unit>
   <group translate='no'><trans-unit id='6'><source>Brand</source></trans-unit></group>
   <trans-unit id='7'><source><![CDATA[Use <b>this</b>]]> <mrk mtype='protected'>Name</mrk></source></trans-unit>
  </body>
 </file>
</xliff>
"""  # noqa: E501

XLIFF_2 = """<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" version="2.0" srcLang="en">
 <file id="f">
  <unit id="1">
   <segment>
    <source>A <pc id="1">big</pc> dog <ph id="2"/> <sc id="3"/>sleeps<ec startRef="3"/></source>
   </segment>
   <segment state="final"><source>Done</source><target>Fertig</target></segment>
  </unit>
  <unit id="2" translate="no"><segment><source>Brand</source></segment></unit>
 </file>
</xliff>
"""

JSON = r"""{
	"title" :"A \"small\" shop", "price": 1.50, "open": true, "none": null,
	"menu": {"items": ["Bread", "Water", 7], "link": "a\/1"},
	"@title": {"description": "A note"},
	"greeting": "Hello {{name}}, see $t(menu.items) and <0>more</0>",
	"cart": "You have {n, plural, =0 {no item} one {# item} other {# items for {who}}} left"
}"""

HTML = """<!DOCTYPE html>
<html lang=en><head><meta name="description" content='The "best" shop'><title>A shop</title>
<script>if (a < b) { say("<p>hello</p>") }</script></head>
<BODY class = 'x'><!-- a note -->
<p>Bread &amp; <a href="/w" title="more water">water</a><br/><img src=a.png alt=dog>
<ul><li>One<li>Two</ul>
"""

MARKDOWN = r"""---
title: A shop
---
# The *small* shop {#shop}

Install it with `pip  install x`, read [the
guide](<a b.md> "Guide") or [faq], and then see
<https://example.org/a_b> for **much more**.[^1]

> [!NOTE]
> A quote that is
> wrapped.\
> Next \* line

1. First item
   - [x] done item

     ```sh
     echo kept
     ```

| Name | Use \| more |
|:-----|--:|
| dog  | dog ![a dog](d.png) |

    indented code

<p align="center">Some text</p>

Old heading
===========

[faq]: https://example.org/faq
[^1]: A long note.
"""

SRT = """1
00:00:01,000 --> 00:00:02,500
{\\an8}The small dog sleeps
in <i>the green</i> house.

2
00:00:03,000 --> 00:00:04,000 X1:40
- Who is there
- Nobody
3
00:00:05,000 --> 00:00:06,000
1984
"""

TEXTS = {
    "a.po": PO,
    "a.xlf": XLIFF_1,
    "b.xliff": XLIFF_2,
    "a.json": JSON,
    "a.html": HTML,
    "a.md": MARKDOWN,
    "a.srt": SRT,
    "a.txt": "A dog\n\n  sleeps here \t\n42",
}


def word_file():
    def append(paragraph, *elements):
        for element in elements:
            paragraph._p.append(
                parse_xml(re.sub("[ >]", rf" {nsdecls('w')}\g<0>", element, count=1))
            )

    def field(kind):
        return f'<w:r><w:fldChar w:fldCharType="{kind}"/></w:r>'

    document = docx.Document()
    paragraph = document.add_paragraph("The sm")
    append(paragraph, '<w:proofErr w:type="spellStart"/>')
    paragraph.add_run("all & ")
    paragraph.add_run("green").bold = True
    paragraph.add_run(" dog reads ")
    append(paragraph, '<w:hyperlink w:anchor="a"><w:r><w:t>the book</w:t></w:r></w:hyperlink>')
    paragraph.add_run("\ttoday")
    box = "<w:txbxContent><w:p><w:r><w:t>A box</w:t></w:r></w:p></w:txbxContent>"
    append(document.add_paragraph(), f"<w:r><w:pict>{box}</w:pict></w:r>")
    document.add_table(1, 1).cell(0, 0).text = "A cell"
    document.sections[0].header.paragraphs[0].text = "A header"
    footer = document.sections[0].footer.paragraphs[0]
    footer.text = "Page "
    number = ["<w:r><w:instrText>PAGE</w:instrText></w:r>", field("separate")]
    append(footer, field("begin"), *number, "<w:r><w:t>iv</w:t></w:r>", field("end"))
    notes = (
        f'<w:footnotes {nsdecls("w")}><w:footnote w:id="1"><w:p><w:r><w:footnoteRef/></w:r>'
        "<w:r><w:t>A footnote</w:t></w:r></w:p></w:footnote></w:footnotes>"
    )
    part = docx.opc.part.Part(
        docx.opc.packuri.PackURI("/word/footnotes.xml"),
        docx.opc.constants.CONTENT_TYPE.WML_FOOTNOTES,
        notes.encode(),
    )
    document.part.relate_to(part, docx.opc.constants.RELATIONSHIP_TYPE.FOOTNOTES)
    document.save(content := io.BytesIO())
    return content.getvalue()
