"""Round 0: train on the human pairs alone, and join the probes and peers as the first teacher."""

from radscribe.core import artifacts
from radscribe.core.params import Params
from radscribe.core.tables import write_csv
from radscribe.models.classifier.members import Member, load_member
from stages.resume import scratch
from stages.round_model import RoundModel
from stages.run import relaunch_with_torchrun, stage


def first_members(params: Params) -> list[Member]:
    """Those that the first teacher has beside the supervised network and the pretrained heads."""
    profile = params.active_profile
    folders = [artifacts.PEERS / str(number) for number in range(len(profile.encoder.peers))]
    return [load_member(one) for one in folders + [artifacts.PROBES] * bool(profile.probes)]


@stage
def main(params: Params) -> None:
    relaunch_with_torchrun(params)
    run = RoundModel(params)
    drafter = run.untrained()
    with scratch(params) as folder:
        run.trainer.train_teacher(drafter, params.seed, folder)
        if run.runtime.is_main_process:
            held_out = run.finish(artifacts.Round(0), drafter, first_members(params))
            aucs = held_out.label_aucs(drafter.classifier.network)
            write_csv(artifacts.ENCODER_AUC, list(aucs[0]), [list(row.values()) for row in aucs])


if __name__ == "__main__":
    main()
