"""Keep the pairs at or above tau."""

from radscribe.core import artifacts, schemas
from radscribe.core.params import Params
from radscribe.core.progress import say, warn
from radscribe.selftraining.rounds import nothing_kept, pair_count
from radscribe.selftraining.selection import select_pairs
from stages.run import stage, this_round


@stage
def main(params: Params) -> None:
    this = this_round()
    if not (scored := pair_count(this.scored)):
        schemas.write(this.selected, [], schemas.SELECTED)
        return
    human: dict[str, set[str]] = {
        s["study_id"]: set() for s in schemas.read(artifacts.TRAIN, ["study_id"])
    }
    for mention in schemas.read(artifacts.MENTIONS, ["study_id", "label", "status"]):
        if mention["study_id"] in human and mention["status"] != "negative":
            human[mention["study_id"]].add(mention["label"])
    select_pairs(this.selected, this.scored, params.tau, params.active_profile.selection, human)
    if kept := pair_count(this.selected):
        say(f"tau = {params.tau} keeps {kept:,} of {scored:,} pairs")
    else:
        warn(nothing_kept(this, params.tau))


if __name__ == "__main__":
    main()
