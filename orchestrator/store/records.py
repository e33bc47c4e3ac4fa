"""The JSON documents in a store. Every later release must be able to read them."""

import json
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from orchestrator.errors import LingraftError
from orchestrator.languages import Direction
from orchestrator.precision import REDUCED, Precision
from orchestrator.store.disk import OnDisk
from orchestrator.store.files import fingerprint
from orchestrator.store.path import Damaged, StorePath

FORMAT = 1  # of the documents that have never changed
NEWEST_FORMAT = 4  # of every new version: an older reader would miss its guards and general text

HEADER_FILE = "graft.json"  # says what an overlay is for, and what it is built on
REMEMBER = "remember"  # the method, and the episode, of a version that `lingraft remember` made
_MEMORY = "memory."  # starts the name of each file of a translation memory

Settings = dict[str, int | float | str | None]
# SHA-256 by relative path. No part starts with a dot, so none leads out of its folder.
Checksums = dict[Annotated[str, Field(pattern=r"^[^./][^/]*(/[^./][^/]*)*$")], str]
Route = Literal["direct", "pivot"]  # through English, unless only another language will do
Flaw = Literal["unlike", "looping", "damaged", "worse"]  # see `evaluation/worst.py`
Outcome = Literal["chosen", "finished", "stopped", "forgets", "diverged"]
# "undecided": the text is too little to tell, which holds a version back as a miss does.
CheckOutcome = Literal["met", "missed", "undecided", "unmeasured", "waived"]
Upgrade = Callable[[dict[str, Any]], dict[str, Any]]  # see `upgrade.py`


class Record(BaseModel):
    """An immutable document."""

    model_config = ConfigDict(frozen=True)

    @classmethod
    def read(cls, file: Path | StorePath, upgrade: Upgrade = dict) -> Self:
        return cls.parse(_path(file).read(), file, upgrade)

    @classmethod
    def find(cls, file: StorePath) -> Self | None:
        """The document, if it has been written."""
        content = file.read()
        return None if content is None else cls.parse(content, file)

    @classmethod
    def parse(cls, content: bytes | None, file: Path | StorePath, upgrade: Upgrade = dict) -> Self:
        try:
            fields = json.loads(content or b"")
            if fields.get("format", FORMAT) > NEWEST_FORMAT:
                raise LingraftError(f"{file} was written by a newer Lingraft; upgrade to read it")
            return cls.model_validate(upgrade(fields))
        except (KeyError, ValueError) as error:
            raise Damaged(file) from error

    def changed(self, **fields: Any) -> Self:
        return self.model_copy(update=fields)

    def dump(self) -> bytes:
        return self.model_dump_json(indent=1).encode()

    def write(self, file: Path | StorePath) -> None:
        _path(file).write(self.dump())


def _path(file: Path | StorePath) -> StorePath:
    return OnDisk(file) if isinstance(file, Path) else file


class Point(Record):
    """One validation during training. Losses are nats per target token, without smoothing."""

    step: int
    train_loss: float
    valid_loss: float
    learning_rate: float
    tokens_per_second: float
    seconds: float = 0.0  # of training, since the validation before


class Curve(Record):
    """The validations of one training phase."""

    points: list[Point]
    seconds: float = 0.0


class Score(Record):
    """The quality of one direction on one split."""

    bleu: float
    chrf: float
    off_target: float
    sentences: int
    # Percentages, or None if not measured. `intact` is of the sentences with protected spans.
    looping: float | None = None
    intact: float | None = None
    with_spans: int = 0
    bleu_signature: str
    chrf_signature: str


class Forgetting(Record):
    """BLEU that a direction lost against the parent; negative where it gained."""

    bleu: float
    changed_lines: int
    # From a paired bootstrap, and None where no line changed. Older versions have only the first.
    p_value: float | None = None  # one-sided, that it lost anything
    two_sided_p: float | None = None  # that it changed, for better or worse
    upper_bound: float | None = None  # the true loss is at most this, with 90% confidence
    chrf: float | None = None  # lost; older versions lack it


class Regression(Forgetting):
    """BLEU that a direction lost against the earlier version in which it scored best."""

    version: int


class Sample(Record):
    """A validation sentence and what the version made of it."""

    direction: str
    source: str
    reference: str | None  # general text may have none
    output: str
    before: str | None = None  # the output of the version that it is compared with, if any


class Guard(Regression):
    """BLEU that a direction lost on referenced text other than its current validation text."""

    direction: str
    entry: str  # the base or the episode that gave the text
    is_general: bool  # the entry's `general` text, and not its validation text
    sentences: int
    score: float  # this version's BLEU on it
    worse: list[Sample]


class GeneralLoss(Record):
    """What a direction lost on general text without references; see `evaluation/general.py`."""

    version: int  # the one that it is compared with
    sentences: int
    changed_lines: int
    loss: float  # an estimate, in points of chrF
    worse: list[Sample]
    waived: bool = False  # its episode is a `specialist`, so the gate does not judge it


class Baseline(Record):
    """The best that a new direction's validation text scores without any model."""

    kind: Literal["copy", "nearest"]  # the source itself, or the nearest training pair's target
    bleu: float
    p_value: float  # one-sided, that the version is ahead of it


class Calibration(Record):
    """What turns a direction's signals into a confidence, and how well that held."""

    weights: dict[str, float]  # by signal; see `text/confidence.py`
    origins: list[str]  # those that the validation text had enough of
    sentences: int
    # Each is measured on sentences that the weights were not fitted to.
    spearman: float | None  # with sentence chrF; None if either is the same throughout
    mean_error: float  # in points of chrF
    caught: float  # the percentage of the worst tenth that is in the least sure fifth


class ServedScore(Record):
    """A direction's validation score with near matches from the memory, less that text itself."""

    bleu: float
    chrf: float
    matched: int  # the sentences that the memory had a part in
    steers: bool  # false if the model does better alone; then only exact matches are served


class MemoryFile(Record):
    """A part of a translation memory. It lies in the folder of the version that made it."""

    direction: Direction
    version: int
    pairs: int
    episode: str | None = None  # whose training text it is; None if it came from `remember`

    @property
    def name(self) -> str:
        return f"{_MEMORY}{self.direction}.jsonl.gz"


class Assessment(Record):
    """Everything measured on a version. The gate reads all but the test scores.

    `scores` has each direction as it is served; `routes` has both routes for zero-shot ones.
    """

    scores: dict[str, dict[str, Score]]
    forgetting: dict[str, Forgetting]
    regressions: dict[str, Regression] = {}  # where a version other than the parent did better
    corrections: dict[str, Forgetting] = {}  # as `forgetting`, on held-out post-edits
    guards: list[Guard] = []  # for the directions whose output changed
    valid_of: dict[str, str] = {}  # by direction, the entry that gave its validation text
    general: dict[str, GeneralLoss] = {}  # by direction, where its weights changed
    no_general: dict[str, str] = {}  # for the others whose weights changed, the reason
    unguarded: list[str] = []  # those of them that have no earlier validation text either
    baselines: dict[str, Baseline] = {}  # for the directions that are new
    samples: list[Sample]
    worst: dict[str, dict[Flaw, list[Sample]]] = {}  # by direction, for a refusal to show
    int8: list[Direction] = []  # the directions that were scored, and are served, quantised
    float16: list[Direction] = []  # or in half precision
    bfloat16: list[Direction] = []
    pivoted: list[Direction] = []  # and those that go through a third language
    routes: dict[str, dict[str, dict[Route, Score]]] = {}  # by split, then by direction
    hubs: dict[str, str] = {}  # for each pivoted direction, the language that it goes through
    default_route: Route = "direct"  # of a zero-shot direction that has no validation text
    test_warnings: dict[str, str] = {}  # by direction, where test text may have been trained on
    calibrations: dict[str, Calibration] = {}  # by direction, where there was text enough
    with_memory: dict[str, ServedScore] = {}  # `scores` has the model's own

    @property
    def precisions(self) -> dict[Direction, Precision]:
        """The precision of each direction that is not served in float32."""
        return {one: name for name in REDUCED for one in getattr(self, name)}

    @property
    def served_routes(self) -> dict[str, Route]:
        """The route of each direction that has validation text."""
        pivoted = set(map(str, self.pivoted))
        return {name: "pivot" if name in pivoted else "direct" for name in self.scores["valid"]}

    def direct(self, split: str) -> dict[str, Score]:
        """The scores as they would be if no direction were pivoted."""
        both = self.routes.get(split, {})
        return self.scores[split] | {
            direction: routes["direct"] for direction, routes in both.items()
        }

    def is_direct_in_int8(self, direction: Direction) -> bool:
        return direction in self.int8 and direction not in self.pivoted


class Trial(Record):
    """One combination of settings in an episode, and how it fared."""

    settings: Settings
    outcome: Outcome
    pruned_percent: float
    change_bytes: int = 0  # of what it stores besides a mask and new rows
    curve: list[Point] = []
    bleu: float | None = None  # mean over the trained directions, on validation data
    forgetting: float | None = None  # of the old direction that lost most

    @property
    def label(self) -> str:
        parts = (f"{key}={value}".removesuffix(".0") for key, value in self.settings.items())
        return ", ".join(parts) or "defaults"


class Source(Record):
    """A corpus file, identified well enough to notice a change without reading it again."""

    location: str
    size: int
    modified_ns: int
    sha256: str
    etag: str | None = None  # of an object on S3, or a web server's version of a file


class Terminology(Record):
    """The `glossary` and `protect` keys of a plan, as a version carries them."""

    glossary: dict[str, list[tuple[str, str]]] = {}  # by direction, source terms and translations
    protect: list[str] = []

    def over(self, earlier: "Terminology") -> "Terminology":
        """These terms and the `earlier` ones together. A term that both list gets these only."""
        listed = {(name, term[0]) for name, terms in self.glossary.items() for term in terms}
        glossary = {
            name: self.glossary.get(name, [])
            + [term for term in earlier.glossary.get(name, []) if (name, term[0]) not in listed]
            for name in earlier.glossary | self.glossary
        }
        return Terminology(glossary=glossary, protect=self.protect + earlier.protect)


class Version(Record):
    """The manifest of a version."""

    format: int = FORMAT
    version: int
    parent: int | None  # the version that this one adds its overlay to
    # The ancestors that the overlay was trained on top of, by episode name, the base first.
    built_on: list[str]
    chained: bool = Field(default=False, exclude=True)  # see `upgrade.py`
    created: datetime
    started: datetime | None = None  # when the run that stored it took up its entry
    episode: str
    method: str
    recipe: str
    training_recipe: str | None = None  # the recipe without test text; older versions lack it
    sources: dict[str, list[Source]]
    trained: list[Direction]
    settings: Settings
    pruned_percent: float
    curves: dict[str, list[Point]]
    trials: list[Trial]
    assessment: Assessment
    terminology: Terminology = Terminology()  # what its own entry adds
    memory: list[MemoryFile] = []  # all that it serves, its ancestors' too
    seconds: float = 0.0  # spent on the probe or other precomputing, and on the chosen trial
    added_bytes: int = 0
    files: Checksums = {}
    # For each file that `lingraft erase` has rewritten, the checksums that it had, oldest first.
    earlier_checksums: dict[str, list[str]] = {}
    stages: list[str] = []  # the names of those that it was made from; see `data_stage`

    @property
    def identity(self) -> str:
        """Tells it from all other versions, also those of another store. Erasing leaves it."""
        return fingerprint(self.created, self._first_checksums)

    @property
    def known_recipe(self) -> str:
        """The recipe without test text, or in an older version the only one that it has."""
        return self.training_recipe or self.recipe

    @property
    def has_overlay(self) -> bool:
        """False for a version that only adds pairs to the memory, and is never a parent."""
        return self.method != REMEMBER

    @property
    def data_stage(self) -> str | None:
        """The name of the stage with the tokens that it trained on. An import has none."""
        return self.stages[0] if self.stages and self.trained else None

    @property
    def overlay_files(self) -> Checksums:
        """The checksums that identify its overlay, whatever the version's parent."""
        files = self._first_checksums.items()
        return {
            name: digest for name, digest in files if not name.startswith((HEADER_FILE, _MEMORY))
        }

    @property
    def memory_names(self) -> list[str]:
        """The names of the memory's files that lie in its own folder."""
        return [name for name in self.files if name.startswith(_MEMORY)]

    @property
    def _first_checksums(self) -> Checksums:
        earlier = self.earlier_checksums
        return {name: earlier.get(name, [digest])[0] for name, digest in self.files.items()}


class KeptPlan(Record):
    """The plan that makes a version, with every entry marked as `stored`."""

    content: dict[str, Any]
    origin: str  # the machine and the folder of the latest run that had the version


class Removals(Record):
    """What `lingraft delete` and `lingraft remove` have taken out of a model."""

    versions: dict[int, str] = {}  # the identity of each, by which MLflow knows it
    episodes: list[str] = []  # the `known_recipe` of each


class Retest(Record):
    """A version's scores after the plan's test text has changed."""

    text: str  # a hash of that text
    assessment: Assessment


class Check(Record):
    """One of the gate's limits beside what was measured of one direction."""

    direction: str
    measure: str  # in words, with its unit
    key: str  # of the limit, in a plan's `gate`
    limit: float
    value: float | None
    outcome: CheckOutcome


class Verdict(Record):
    """The gate's answer, under the limits of the plan's latest run."""

    passed: bool
    limits: dict[str, float]
    reasons: list[str]
    notes: list[str]
    worst: list[Sample] = []  # validation lines that show the reasons
    checks: list[Check] = []  # none for a base that was only imported, and in older verdicts
    enforced: bool = True  # if not, the plan promotes the version whatever the answer
