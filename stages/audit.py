"""Check the pseudo-reports against the hidden reports, which no other stage reads."""

from radscribe.core import artifacts
from radscribe.core.files import write_json
from radscribe.core.params import Params
from radscribe.evaluation.metrics.audit import audit_run
from radscribe.text.labeler import Labeler
from stages.run import stage


@stage
def main(params: Params) -> None:
    audit = audit_run(Labeler(artifacts.PHRASES))
    write_json(artifacts.AUDIT, audit)
    for entry in audit["rounds"]:
        print(f"Round {entry['round']}: {entry['verdict']}")
    if not audit["rounds"]:
        print("No pseudo-report has a hidden report to be checked against.")


if __name__ == "__main__":
    main()
