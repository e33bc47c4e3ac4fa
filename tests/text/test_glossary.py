"""Glossary files, and glossaries in Python and in a plan."""

import pytest
import toy
from toy import CZECH, corpus

import orchestrator
from orchestrator.corpora.glossary import read_glossary
from orchestrator.store.records import Terminology

TERMS = (("shopping cart", "nákupní košík"), ("dog", "hafan"))
TBX_2 = """<martif type="TBX"><text><body>
<termEntry><langSet xml:lang="en-US"><tig><term>shopping cart</term></tig></langSet>
  <langSet xml:lang="cs"><tig><term>vozík</term>
    <termNote type="administrativeStatus">deprecatedTerm-admn-sts</termNote></tig>
  <ntig><termGrp><term>nákupní košík</term></termGrp></ntig></langSet></termEntry>
<termEntry><langSet xml:lang="en"><tig><term>cat</term></tig></langSet></termEntry>
<termEntry><langSet xml:lang="cs"><tig><term>hafan</term></tig></langSet>
  <langSet xml:lang="en"><tig><term>dog</term></tig></langSet></termEntry>
</body></text></martif>"""
TBX_3 = """<tbx xmlns="urn:iso:std:iso:30042:ed-2"><text><body><conceptEntry>
<langSec xml:lang="en"><termSec><term>dog</term></termSec></langSec>
<langSec xml:lang="cs"><termSec><term>pes</term></termSec><termSec><term>hafan</term>
  <termNote type="administrativeStatus">preferredTerm-admn-sts</termNote></termSec></langSec>
</conceptEntry></body></text></tbx>"""


def read(folder, name, content):
    (folder / name).write_text(content, "utf-8")
    return read_glossary(folder / name, ("en", "cs"))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", "shopping cart\tnákupní košík\ncat\t\ndog\thafan\n"),
        ("a.CSV", "\ufeffcs;note;English\r\nnákupní košík;x; shopping  cart\r\nhafan;;dog\r\n"),
        ("a.csv", "Čeština,English\nnákupní košík,shopping cart\nhafan,dog\n"),
        ("a.tbx", TBX_2),
        ("a.csv", "Tschechisch;Englisch\nnákupní košík;shopping cart\nhafan;dog\n"),
        ("a.csv", "čeština,angličtina\nnákupní košík,shopping cart\nhafan,dog\n"),
        ("a.csv", "Czech (cs),English (US)\nnákupní košík,shopping cart\nhafan,dog\n"),
        ("a.csv", "Term [cs],Note [cs],Term [en]\nnákupní košík,,shopping cart\nhafan,x,dog\n"),
        ("deepl.csv", "shopping cart,nákupní košík,EN,CS\ndog,Hund,EN,DE\ndog,hafan,en-US,cs\n"),
        ("deepl.tsv", "nákupní košík\tshopping cart\tCS\tEN\nhafan\tdog\tCS\tEN\n"),
        ("deepl.csv", "pes,dog,CS,EN\nshopping cart,nákupní košík,EN,CS\ndog,hafan,EN,CS\n"),
        (
            "a.csv",
            "srcLang,tgtLang,source,target\ncs,en,nákupní košík,shopping cart\ncs,en,hafan,dog",
        ),
        ("a.csv", "id,note,en,cs\n1,,shopping cart,nákupní košík\n2,,dog,hafan\n"),
        ("deepl.csv", "Terms\n\nshopping cart,nákupní košík,EN,CS,x\ndog,hafan,EN,CS,\n"),
        ("omegat.txt", "# Glossary\nshopping cart\tnákupní košík\n\ndog\thafan\tnot pes\n"),
        ("omegat.utf8", "shopping cart\tnákupní košík\tshops\ncat\t\ndog\thafan\n"),
        ("omegat.tsv", "# Glossary\ncs\ten\nnákupní košík\tshopping cart\nhafan\tdog\tx\n"),
    ],
)
def test_each_format_gives_the_same_terms(tmp_path, name, content):
    assert read(tmp_path, name, content) == TERMS


def test_a_first_row_that_names_one_language_twice_is_a_term(tmp_path):
    assert read(tmp_path, "a.csv", "German,němčina\n") == (("German", "němčina"),)


def test_a_later_version_replaces_the_translations_of_a_term():
    earlier = Terminology(glossary={"en-cs": [("dog", "pes"), ("cat", "kočka")]})
    later = Terminology(glossary={"en-cs": [("dog", "hafan"), ("dog", "čokl")]})
    assert later.over(earlier).glossary["en-cs"] == [
        ("dog", "hafan"),
        ("dog", "čokl"),
        ("cat", "kočka"),
    ]


def test_a_preferred_term_comes_first(tmp_path):
    assert read(tmp_path, "a.tbx", TBX_3) == (("dog", "hafan"), ("dog", "pes"))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.xlsx", "", r"ends in \.tsv, \.csv, \.tbx or \.txt"),
        ("a.csv", "Französisch;Englisch\nchien;dog\n", "name them by their language codes"),
        ("a.csv", "dog,Hund,EN,DE\ncat,Katze,EN,DE\n", "no term in both en and cs"),
        ("a.csv", "dog,pes,EN,CS\ncat,kočka,EN,CS\nhen,slepice\n", "line 3: give the term's two"),
        ("a.csv", "EN,CS,dog,hafan\nEN,CS,cat,kočka\n", "every term would be EN"),
        ("a.txt", "dog\thafan\ncat kočka\n", "line 2: put a tab"),
        ("a.csv", "en,de\ndog,Hund\n", "name them by their language codes"),
        ("a.csv", "English,French\ndog,chien\n", "name them by their language codes"),
        ("a.tsv", "dog\thafan\ncat\n", "line 2"),
        ("a.tsv", "x" * 201 + "\ty\n", "may have 200 characters"),
        ("a.tbx", TBX_2.replace('"cs"', '"de"'), "no term in both en and cs"),
    ],
)
def test_a_bad_glossary_is_refused_with_the_cause(tmp_path, name, content, message):
    with pytest.raises(orchestrator.InputError, match=message):
        read(tmp_path, name, content)


def test_a_plans_glossary_travels_with_the_version_and_trains_nothing(project):
    (project / "terms.tsv").write_text("dog\thafan\n", "utf-8")
    czech = CZECH | {"corpora": [corpus("en", "cs", glossary="terms.tsv"), *CZECH["corpora"][1:]]}
    czech |= {"protect": ["cat"]}
    stored = toy.run_here(project, toy.base(), czech)
    assert stored.version(3).stages == stored.version(2).stages
    (project / "terms.tsv").unlink()
    assert toy.run_here(project, toy.base(), czech).numbers() == [1, 2, 3]

    def words(version, text="dog cat house water", source="en", **options):
        model = orchestrator.load(f"toy@{version}", store=project / "store")
        return set(model.translate([text], source=source, target="cs", **options)[0].split())

    assert words(2) >= {"pes", "kočka"} and words(3) >= {"hafan", "cat"}
    assert "čokl" in words(3, glossary={"dog": "čokl"})
    assert "hafan" in words(3, "chien maison eau pain", "fr")
    assert "čokl" in words(3, "chien maison eau pain", "fr", glossary={"chien": "čokl"})
    assert "voda" in words(3, "chien maison eau pain", "fr", glossary={"rue": "water"})
