"""Check the pseudo-reports against the hidden reports, which no other stage reads."""

import json
from pathlib import Path

from radscribe import layout
from radscribe.labeler import Labeler
from radscribe.metrics.audit import audit_run
from radscribe.params import Params
from stages.run import stage


@stage
def main(params: Params) -> None:
    audit = audit_run(Path(), Labeler(layout.PHRASES))
    layout.AUDIT.parent.mkdir(exist_ok=True)
    layout.AUDIT.write_text(json.dumps(audit, indent=2) + "\n")
    for entry in audit["rounds"]:
        print(f"Round {entry['round']}: {entry['verdict']}")
    if not audit["rounds"]:
        print("No pseudo-report has a hidden report to be checked against.")


if __name__ == "__main__":
    main()
