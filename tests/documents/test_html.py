"""What a page needs besides its words."""

import pytest
from samples import answering, translated


def test_an_option_submits_what_it_did():
    page = '<select><option>\n Fish &amp; "chips"\n<option value=t>Tea<option>42</select> Now'
    result, _ = translated("a.html", page)
    assert '<option value="Fish &amp; &quot;chips&quot;">\n FISH' in result
    assert "<option value=t>TEA" in result
    assert translated("a.html", page, str)[0] == page


def test_a_button_whose_label_is_submitted_keeps_it():
    page = '<input type="submit" name="do" value="Delete"><input type="submit" value="Send">'
    result, [warning] = translated("a.html", page)
    assert result == page.replace("Send", "SEND") and "'Delete'" in warning


@pytest.mark.parametrize(
    ("source", "target", "page", "expected"),
    [
        ("en", "ar", '<html lang="en"><p>a', '<html dir="rtl" lang="ar"><p>A'),
        ("en", "he", '<html dir="ltr"><body dir="ltr">', '<html dir="rtl"><body dir="rtl">'),
        ("en", "fa", '<body><p dir="ltr">+1 555', '<body dir="rtl"><p dir="ltr">+1 555'),
        ("en", "ur", "<h1>a</h1><pre>b</pre>", '<h1 dir="rtl">A</h1><pre>b</pre>'),
        ("ar", "en", '<html dir="rtl"><p dir="rtl">a', '<html dir="ltr"><p dir="ltr">A'),
        (
            "en",
            "de",
            '<p lang="en">a<p lang="he" dir="rtl">',
            '<p lang="de">A<p lang="he" dir="rtl">',
        ),
    ],
)
def test_a_page_runs_as_its_language_does(source, target, page, expected):
    assert translated("a.html", page, source=source, target=target)[0] == expected


def test_an_ordinal_loses_its_raised_ending_and_a_power_keeps_it():
    page = "<p>1<sup>st</sup> of 10<sup>n</sup>"
    model = answering({"<p>1st of 10<sup>n</sup>": "<p>1. von 10<sup>n</sup>"})
    assert translated("a.html", page, model)[0] == "<p>1. von 10<sup>n</sup>"
    assert translated("a.html", page, str)[0] == page
