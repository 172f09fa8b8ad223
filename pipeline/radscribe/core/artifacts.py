"""Where every artifact lies, relative to a workspace. `dvc.yaml` declares the same paths."""

from pathlib import Path

PHRASES = Path("phrases")
DOWNLOADS = Path("downloads")
CACHE = Path(".cache")
CHECK = Path("reports/check")

SURVEY = Path("data/survey.json")
CODE = Path("data/code")
BORROWED = Path("data/borrowed.json")
BORROWED_SCORER = Path("data/borrowed_scorer.json")
BORROWED_PRETRAINED = Path("data/borrowed_pretrained.json")
OUTSIDE_SURVEY = Path("data/outside_survey.json")
PHANTOM = Path("data/phantom")

PRETRAINING_SURVEY = Path("data/pretraining_survey.json")
PRETRAINING_FILMS = Path("data/pretraining/films.parquet")
PRETRAINING_IMAGES = Path("data/pretraining/images.npy")
PRETRAINING_REJECTS = Path("data/pretraining/rejects.parquet")

INGESTED_STUDIES = Path("data/ingest/studies.parquet")
INGESTED_REPORTS = Path("data/ingest/reports.parquet")
IMAGES = Path("data/ingest/images.npy")
INGEST_REJECTS = Path("data/ingest/rejects.parquet")

STUDIES = Path("data/split/studies.parquet")
TRAIN = Path("data/split/train.parquet")
VALIDATION = Path("data/split/validation.parquet")
TEST = Path("data/split/test.parquet")
INDICATIONS = Path("data/split/indications.parquet")
HIDDEN = Path("data/split/hidden.parquet")
REJECTS = Path("data/split/rejects.parquet")

OUTSIDE_PROBABILITIES = Path("data/outside/probabilities.parquet")
OUTSIDE_REPORTS = Path("data/outside/reports.parquet")

TARGETS = Path("data/labels/targets.parquet")
LABELS = Path("data/labels/labels.parquet")
MENTIONS = Path("data/labels/mentions.parquet")
EMBEDDINGS = Path("data/embeddings")
PRETRAINING_OVERLAP = Path("data/pretraining_overlap.parquet")
SCREENED_OUT = Path("data/screened_out.parquet")
ROUNDS = Path("data/rounds.parquet")
PROVENANCE = Path("data/provenance.json")
TEACHER_PREDICTIONS = Path("data/teacher_predictions.parquet")
TEST_PREDICTIONS = Path("data/test_predictions.parquet")
TEST_RESAMPLES = Path("data/test_resamples.parquet")
TEST_OUTCOMES = Path("data/test_outcomes.parquet")

PRETRAINED = Path("models/pretrained")
THUMBNAILS = Path("thumbnails.npy")
"""In a pretrained folder: a small copy of each film, by which copies of it are found."""
ENCODER = Path("models/encoder")
MEMBERS = Path("models/members")
INPUT_CHECK = Path("models/input_check")
SCORER = Path("models/scorer")
ADVISED_SCORER = SCORER / "advised"
"""The scorer that also knows `chest_model` and `outside_models`. It is never delivered."""
GRAPHS = Path("models/graphs")
BEST = Path("models/best")

ENCODER_AUC = Path("reports/encoder_auc.csv")
SCORER_METRICS = Path("reports/scorer.json")
ROUNDS_PLOT = Path("reports/rounds.csv")
METRICS = Path("reports/metrics.json")
EVALUATION = Path("reports/evaluation.json")
FINDINGS_PLOT = Path("reports/findings.csv")
PREDICTIONS = Path("reports/predictions.csv")
REFERENCES = Path("reports/references.csv")
AUDIT = Path("reports/audit.json")
PAGE = Path("reports/index.html")


class Round:
    """The artifacts of one round. Round 0 is the teacher, and has no gate or pseudo-reports."""

    def __init__(self, number: int) -> None:
        self.number = number
        self.folder = Path(f"data/rounds/{number}")
        self.allowed = CODE / f"round-{number}"
        """Whether `max_rounds` allows it. Raising that then repeats no earlier round."""
        self.gate = self.folder / "gate.json"
        self.generated = self.folder / "generated.parquet"
        self.scored = self.folder / "scored.parquet"
        self.selected = self.folder / "selected.parquet"
        self.validation = self.folder / "validation.json"
        self.model = Path(f"models/rounds/{number}")

    def variant(self, name: str) -> Path:
        """The folder of its network "alone", or of its "ensemble". They may be one model."""
        alone = self.model / "alone"
        return alone if name == "alone" and alone.is_dir() else self.model
