"""Train a noisy student on human pairs and this round's selected pseudo-pairs."""

from radscribe.core import artifacts
from radscribe.core.params import Params
from radscribe.selftraining.pool import read_pool
from radscribe.selftraining.rounds import pair_count, record_validation, write_json
from stages.resume import scratch
from stages.run import spread, stage, this_round


@stage
def main(params: Params) -> None:
    this = this_round()
    if not pair_count(this.selected):
        write_json(this.model / "none.json", {"trained": False})
        record_validation(this, None)
        return
    spread(params)
    from radscribe.selftraining.mixture import PseudoPairs
    from stages.teacher import prepare

    teaching, drafter = prepare(params)
    with scratch(params) as folder:
        pseudo = PseudoPairs(this.selected, read_pool(artifacts.STUDIES), folder)
        seed = params.seed * 100 + this.number
        scores = teaching.student(drafter, pseudo, params.pseudo_ratio, params.noise, seed, folder)
        if teaching.runtime.leads:
            drafter.save(this.model)
            record_validation(this, scores)


if __name__ == "__main__":
    main()
