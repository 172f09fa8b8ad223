"""Keep the pairs at or above tau."""

from radscribe import layout, schemas
from radscribe.params import Params
from radscribe.progress import say, warn
from radscribe.selftraining.rounds import nothing_kept, pair_count
from radscribe.selftraining.threshold import select_pairs
from stages.run import stage, this_round


@stage
def main(params: Params) -> None:
    this = this_round()
    if not (scored := pair_count(this.scored)):
        schemas.write(this.selected, [], schemas.SELECTED)
        return
    human: dict[str, set[str]] = {
        s["study_id"]: set() for s in schemas.read(layout.TRAIN, ["study_id"])
    }
    for mention in schemas.read(layout.MENTIONS, ["study_id", "label", "status"]):
        if mention["study_id"] in human and mention["status"] != "negative":
            human[mention["study_id"]].add(mention["label"])
    select_pairs(this.selected, this.scored, params.tau, params.sizes.selection, human)
    if kept := pair_count(this.selected):
        say(f"tau = {params.tau} keeps {kept:,} of {scored:,} pairs")
    else:
        warn(nothing_kept(this, params.tau))


if __name__ == "__main__":
    main()
