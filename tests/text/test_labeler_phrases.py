import pytest

from radscribe.core.errors import InputError
from radscribe.text.labeler import NO_FINDING, Labeler


@pytest.fixture
def with_phrases(tmp_path):
    def build(files, encoding="utf-8"):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_bytes(text.encode(encoding))
        return Labeler(tmp_path)

    return build


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_adds_a_disease_with_negation_and_attributes(with_phrases, labeler, encoding):
    ours = with_phrases({"mention/COVID-19.txt": "# why\r\nCOVID\r\n\r\nSARS-CoV-2\r\n"}, encoding)
    assert ours.diseases == (*labeler.diseases, "COVID-19")
    labels = ours.label("Bilateral COVID-19 pneumonia.")
    assert labels.diseases == {"COVID-19": "positive", "Pneumonia": "positive"}
    assert labels.mentions[0].side == "bilateral"
    assert ours.label("No sign of sars cov 2").diseases["COVID-19"] == "negative"
    assert ours.label("Covid cannot be excluded").diseases == {"COVID-19": "uncertain"}
    assert labeler.label("Covid.").found == set()


def test_a_folder_with_no_phrases_changes_nothing(with_phrases, labeler):
    assert with_phrases({"README.md": "hello", "mention/.gitkeep": ""}).diseases == labeler.diseases


@pytest.mark.parametrize("name", ["Airspace Opacity", "airspace_opacity", "lung_opacity"])
def test_a_known_name_in_any_spelling_adds_to_that_disease(with_phrases, labeler, name):
    ours = with_phrases({f"mention/{name}.txt": "veil(ing|) shadow"})
    assert ours.diseases == labeler.diseases
    assert len(ours.label("Veiling shadows. An opacity.").mentions) == 2


def test_a_long_last_word_takes_any_ending_and_a_short_one_only_a_plural(with_phrases):
    ours = with_phrases({"mention/Other.txt": "bronchiecta\nbleb"})
    assert ours.label("Bronchiectatic airways.").found == {"Other"}
    assert ours.label("Blebs.").found == {"Other"}
    assert ours.label("Blebectomy.").found == set()


def test_an_unmention_hides_only_its_own_disease(with_phrases):
    ours = with_phrases({"unmention/Edema.txt": "reperfusion edema\nsmall effusion"})
    assert ours.label("Reperfusion edema. Small effusion.").found == {"Pleural Effusion"}
    assert ours.label("Edema.").found == {"Edema"}


def test_a_bare_heart_in_a_users_list_still_needs_a_state(with_phrases):
    ours = with_phrases({"mention/cardiomegaly.txt": "the heart\nheart_size"})
    assert ours.label("The heart is seen. Heart size is stable.").found == set()


def test_phrases_for_no_finding_bar_it_as_in_chexpert(with_phrases):
    ours = with_phrases({"mention/no_finding.txt": "scoliosis"})
    assert ours.label("Scoliosis.").diseases == {}
    assert ours.label("No scoliosis.").diseases == {NO_FINDING: "positive"}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("mention/New.txt", "# nothing\n", "New.txt has no phrases"),
        ("mention/New.txt", "fine\n(open|", "New.txt, line 2"),
        ("mention/New.txt", "(a|b|c|d) " * 20, "spellings"),
        ("mention/New.docx", "words", "save it as <Label>.txt"),
        ("mention/left.txt", "words", "another column"),
        ("unmention/Edemma.txt", "words", "no disease is named 'Edemma'"),
    ],
)
def test_a_bad_file_is_named(with_phrases, name, text, message):
    with pytest.raises(InputError, match=message):
        with_phrases({name: text})
