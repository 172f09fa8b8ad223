"""Train a noisy student on human pairs and this round's kept pairs. It joins the next teacher."""

import copy

from radscribe.core import artifacts
from radscribe.core.params import Params
from radscribe.selftraining.pool import read_pool
from radscribe.selftraining.rounds import pair_count, record_validation, write_json
from stages.resume import scratch
from stages.run import relaunch_with_torchrun, stage, this_round


@stage
def main(params: Params) -> None:
    this, profile = this_round(), params.active_profile
    if not pair_count(this.selected):
        write_json(this.model / "none.json", {"trained": False})
        record_validation(this, {})
        return
    relaunch_with_torchrun(params)
    from radscribe.models.drafter import Drafter
    from radscribe.selftraining.mixture import PseudoPairs
    from stages.teacher import load_peers, prepare

    trainer, student = prepare(params)
    teacher = Drafter.load(artifacts.Round(this.number - 1).model, student.labeler)
    if profile.student.warm_start:
        student.encoder = copy.deepcopy(teacher.encoder)
        student.generator.load_state_dict(teacher.generator.state_dict())
    networks = load_peers(params)
    if profile.teacher.earlier_models:
        networks = [*(teacher.ensemble.encoders if teacher.ensemble else ()), teacher.encoder]
    with scratch(params) as folder:
        pseudo = PseudoPairs(this.selected, read_pool(), folder)
        seed = params.seed * 100 + this.number
        trainer.train_student(student, pseudo, params.pseudo_ratio, params.noise, seed, folder)
        figures = trainer.join_and_validate(student, networks)
        if trainer.runtime.is_main_process:
            student.save(this.model)
            record_validation(this, figures, params.use.cross_validation)


if __name__ == "__main__":
    main()
