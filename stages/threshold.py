"""Keep the pairs at or above tau."""

from radscribe.core import schemas
from radscribe.core.params import Params
from radscribe.core.progress import say, warn
from radscribe.selftraining.rounds import nothing_kept, pair_count
from stages.run import stage, this_round


@stage
def main(params: Params) -> None:
    this = this_round()
    if not (scored := pair_count(this.scored)):
        schemas.write(this.selected, [], schemas.SELECTED)
        return
    from radscribe.selftraining.selection import select_pairs

    select_pairs(this.selected, this.scored, params.tau, params.active_profile.selection)
    if kept := pair_count(this.selected):
        say(f"tau = {params.tau} keeps {kept:,} of {scored:,} pairs")
    else:
        warn(nothing_kept(this, params.tau))


if __name__ == "__main__":
    main()
