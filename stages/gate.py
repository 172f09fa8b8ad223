"""Open this round if the one before it improved on validation."""

from radscribe.core.params import Params
from radscribe.selftraining.pool import read_pool
from radscribe.selftraining.rounds import write_gate
from stages.run import stage, this_round


@stage
def main(params: Params) -> None:
    write_gate(this_round(), params.max_rounds, len(read_pool()))


if __name__ == "__main__":
    main()
