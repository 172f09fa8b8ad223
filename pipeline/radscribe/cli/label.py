"""`radscribe label`. Flags with underscores are the CheXpert labeler's."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from radscribe.core.errors import InputError
from radscribe.core.files import atomic_write
from radscribe.core.outputs import check_file
from radscribe.core.progress import say, track, warn


def label(
    reports_path: Annotated[
        Path, typer.Option("--reports_path", help="A CSV file of reports: one column, no header.")
    ],
    output_path: Annotated[
        Path, typer.Option("--output_path", help="The CSV file of labels to write.")
    ] = Path("labeled_reports.csv"),
    all_labels: Annotated[
        bool, typer.Option("--all-labels", help="Add 4 more diseases and 32 description patterns.")
    ] = False,
    column: Annotated[
        str | None, typer.Option(help="Read this column of a table that has a header.")
    ] = None,
    id_column: Annotated[
        str | None, typer.Option(help="With --column, copy this column to the outputs.")
    ] = None,
    mentions: Annotated[
        Path | None, typer.Option(help="Also write each mention and its cue to this Parquet file.")
    ] = None,
    sections: Annotated[
        list[str] | None,
        typer.Option("--sections_to_extract", help="Label only these, as in: findings impression."),
    ] = None,
    strict: Annotated[
        bool, typer.Option("--extract_strict", help="Leave a report without those sections blank.")
    ] = False,
    mention_dir: Annotated[
        Path | None,
        typer.Option("--mention_phrases_dir", help="A <label>.txt of phrases to add, per disease."),
    ] = None,
    unmention_dir: Annotated[
        Path | None,
        typer.Option("--unmention_phrases_dir", help="A <label>.txt of look-alikes, per disease."),
    ] = None,
    verbose: Annotated[bool, typer.Option("--verbose", "-v", help="Show progress.")] = False,
    rule_file: Annotated[
        Path | None,
        typer.Option(
            "--pre_negation_uncertainty_path",
            "--negation_path",
            "--post_negation_uncertainty_path",
            hidden=True,
        ),
    ] = None,
    # CheXpert's flag takes several words, and here all but the first arrive as arguments.
    more_sections: Annotated[
        list[str] | None, typer.Argument(hidden=True, metavar="SECTION")
    ] = None,
) -> None:
    """Label reports, with the CheXpert labeler's flags, input and output.

    A report that a spreadsheet would run as a formula is written with a leading apostrophe.
    """
    from radscribe.core.tables import write_csv
    from radscribe.text.labeler import Labeler, chexpert
    from radscribe.text.labeler.sections import only_sections
    from radscribe.text.markup import plain_text

    if rule_file:
        raise InputError(
            "--pre_negation_uncertainty_path, --negation_path and --post_negation_uncertainty_path "
            "name dependency-parse patterns, which this labeler does not use: leave them out"
        )
    if id_column and not column:
        raise InputError("--id-column needs --column")
    for folder in (mention_dir, unmention_dir):
        if folder and not folder.is_dir():
            raise InputError(f"{folder} is not a folder of phrases")
    _check_outputs(reports_path, output_path, mentions)
    wanted = _section_names(sections or [], more_sections or [], strict)

    labeler = Labeler(_folders=(mention_dir, unmention_dir))
    if column:
        reports = chexpert.read_column(reports_path, column, id_column)
    else:
        reports = chexpert.read_reports(reports_path)
    columns = chexpert.columns(labeler, all_labels)

    rows, found, unread, lacking = [], [], [], 0
    for report_id, report in track(reports, "Labelling") if verbose else reports:
        plain = plain_text(report, keep_offsets=True)
        text = only_sections(plain, wanted) if wanted else plain
        if text is None:
            lacking += 1
            text = "" if strict else report
        try:
            labels = labeler.label(text)
        except InputError as error:
            raise InputError(f"{reports_path}, report {report_id}: {error}") from None
        cells = (chexpert.cell(labels, name) for name in columns.values())
        rows.append([*([report_id] if id_column else []), report, *cells])
        if not labels.diseases and any(map(str.isalpha, text)):
            unread.append(report_id)
        if mentions:
            found += [(report_id, mention) for mention in labels.mentions]

    header = [*([id_column] if id_column else []), "Reports", *columns]
    with atomic_write(output_path) as partial:  # The labels appear only if the mentions do.
        write_csv(partial, header, rows)
        if mentions:
            from radscribe.core import schemas

            mention_rows = ({"study_id": i, **asdict(mention)} for i, mention in found)
            schemas.write(mentions, mention_rows, schemas.MENTIONS)
    if unread:
        listed = ", ".join(unread[:10]) + (", ..." if len(unread) > 10 else "")
        warn(
            f"{reports_path}: {len(unread)} of {len(reports)} reports have text but no findings or "
            f"impression to read, so their labels are blank (report {listed})"
        )
    if lacking:
        fate = "left blank" if strict else "labelled whole"
        warn(f"{lacking} of {len(reports)} reports have no {' or '.join(wanted)} and were {fate}")
    if verbose:
        say(f"Wrote the labels of {len(reports):,} reports to {output_path}")


def _check_outputs(reports_path: Path, output_path: Path, mentions: Path | None) -> None:
    if mentions and mentions.resolve() == output_path.resolve():
        raise InputError(f"--mentions would overwrite {mentions}, which is --output_path")
    for flag, path, signature in (
        ("--output_path", output_path, b"Reports,No Finding,"),
        ("--mentions", mentions, b"severity"),
    ):
        if path and path.is_dir():
            raise InputError(f"{flag}: {path} is a folder; name a file")
        if path:
            check_file(path, signature, [reports_path])


def _section_names(sections: list[str], more: list[str], strict: bool) -> list[str]:
    from radscribe.text.labeler.headers import section_name

    if more and not sections:
        raise InputError(f"unexpected argument {more[0]!r}")
    if strict and not sections:
        raise InputError("--extract_strict needs --sections_to_extract")
    names = []
    for header in (word for words in (*sections, *more) for word in words.split(",") if word):
        name = section_name(header)
        if name is None:
            raise InputError(
                f"--sections_to_extract: {header!r} is not a section that is known, such as "
                "findings, impression or addendum"
            )
        names.append(name)
    return names
