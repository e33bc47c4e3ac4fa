"""The keys by which an episode trains on more text than its corpora have."""

from collections.abc import Callable
from typing import Annotated, Any, Self

from pydantic import AfterValidator, field_validator, model_validator

from orchestrator.languages import Direction, canonical, closest, primary
from orchestrator.plan.corpora import LanguageCode, Locations
from orchestrator.plan.entry import PlanEntry
from orchestrator.plan.settings import Training

_MONOLINGUAL_FORM = "give plain text by its language, beside corpora: monolingual: {cs: news.txt}"
_ONCE = "give each language's monolingual text once, as a list"


class WithMoreText(PlanEntry):
    """An entry that may back-translate, teach directions without English, continue, or anchor."""

    monolingual: dict[LanguageCode, Locations] = {}  # plain text to back-translate, by language
    back_translation: Training = Training()  # for the run that back-translates it
    teach: list[Annotated[LanguageCode, AfterValidator(canonical)]] = []  # see `taught`
    continues: bool = False  # its text corrects directions that the model has
    anchor: bool = True  # a direction that the model has is trained to keep its general quality
    shown_terms: bool = True  # a new language is also trained to inflect a glossary's terms
    specialist: bool = False  # no anchor, and the gate lets it lose general quality

    @property
    def is_anchored(self) -> bool:
        return self.anchor and not self.specialist

    @property
    def trained(self) -> list[Direction]:
        return [*self.parallel, *self.taught]

    @property
    def taught(self) -> dict[Direction, Direction]:
        """The directions that `teach` adds, each with the one whose English side it replaces."""
        return {
            taught: given
            for code in self.teach
            for given in self.parallel
            for taught in [Direction(*(code if primary(side) == "en" else side for side in given))]
            if taught not in (*self.parallel, taught.reverse)
        }

    @property
    def monolingual_codes(self) -> dict[str, str]:
        """For each language that has plain text: the model's name for it, and the plan's."""
        targets = [direction.target for direction in self.parallel]
        return {closest(code, targets) or code: code for code in self.monolingual}

    @property
    def back_translated(self) -> list[Direction]:
        """The directions that learn from monolingual text."""
        return [d for d in self.parallel if d.target in self.monolingual_codes]

    def renamed(self, find: Callable[[str], str | None]) -> Self:
        teach = [find(code) or code for code in self.teach]
        return super().renamed(find).model_copy(update={"teach": teach})

    @model_validator(mode="before")
    @classmethod
    def _gather_monolingual(cls, keys: Any) -> Any:
        """Plain text may also be listed as a corpus: `{languages: [cs], monolingual: news}`."""
        if not (isinstance(keys, dict) and isinstance(keys.get("corpora"), list)):
            return keys
        corpora, texts = [], {}
        for corpus in keys["corpora"]:
            match corpus:
                case {"languages": [str(code)], "monolingual": paths, **others} if not others:
                    if code in texts or "monolingual" in keys:
                        raise ValueError(_ONCE)
                    texts[code] = paths
                case {"monolingual": _} | {"languages": [_]}:
                    raise ValueError(_MONOLINGUAL_FORM)
                case _:
                    corpora.append(corpus)
        return keys | {"corpora": corpora, "monolingual": texts} if texts else keys

    @field_validator("monolingual", mode="before")
    @classmethod
    def _names_languages(cls, texts: Any) -> Any:
        if not isinstance(texts, dict):
            raise ValueError(_MONOLINGUAL_FORM)
        return texts

    @model_validator(mode="after")
    def _can_use_more_text(self) -> Self:
        targets = [direction.target for direction in self.back_translated]
        if unused := [code for code in self.monolingual_codes if code not in targets]:
            raise ValueError(
                f"monolingual text teaches a model to write its language, but no corpus here "
                f"trains a direction into {unused[0]}; add one, or remove that text"
            )
        if len(self.monolingual_codes) < len(self.monolingual):
            raise ValueError(_ONCE)
        if self.back_translation.given() and not self.monolingual:
            raise ValueError("back_translation goes with monolingual; add that, or remove it")
        for code in self.teach:
            if not any(code in direction for direction in self.taught):
                raise ValueError(
                    f"teach pairs {code} with the other side of a corpus in English, and finds no "
                    f"new direction here; add such a corpus, or remove {code}"
                )
        return self
