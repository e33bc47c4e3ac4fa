"""Every reading of the placeholder grammar knows the same syntaxes."""

import pytest

from orchestrator.corpora.twins import wording
from orchestrator.formats.placeholders import AS_INLINE_CODE, IN_MESSAGE
from orchestrator.text.rules import NO_RULES
from orchestrator.text.spans import opaque_spans

EXAMPLES = [
    *("%s", "%ld", "%.2f", "%@", "%1", "%1$s", "%(name)s"),
    *("{0}", "{name}", "{0:.2f}", "{n, number}", "{{ name }}", "${name}", "%{name}", "$HOME"),
]


@pytest.mark.parametrize("placeholder", EXAMPLES)
def test_every_reading_knows_it(placeholder):
    text = f"Open {placeholder} now"
    [span] = opaque_spans(text, NO_RULES)
    assert (span.kind, span.written) == ("placeholder", placeholder)
    assert IN_MESSAGE.search(text)
    assert AS_INLINE_CODE.fullmatch(placeholder)
    assert wording(text) == "opennow"
