"""Train a noisy student on human pairs and this round's kept pairs. It joins the next teacher."""

from radscribe.core import artifacts
from radscribe.core.files import write_json
from radscribe.core.params import Params
from radscribe.core.progress import say
from radscribe.selftraining.pool import read_pool
from radscribe.selftraining.rounds import pair_count, record_validation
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
    from radscribe.models.classifier.members import Member, PretrainedHeads
    from radscribe.models.drafter import Drafter
    from radscribe.selftraining.mixture import PseudoPairs
    from stages.round_model import RoundModel
    from stages.teacher import first_members

    run = RoundModel(params)
    student = run.untrained()
    reader = student.generator.reader
    teacher = Drafter.load(artifacts.Round(this.number - 1).model, reader.labeler)
    if profile.student.warm_start:
        student.classifier.network.load_state_dict(teacher.classifier.network.state_dict())
        student.generator.load_state_dict(teacher.generator.state_dict())
    others: list[Member]
    if profile.teacher.earlier_models:
        members = teacher.classifier.ensemble.members
        others = [member for member in members if not isinstance(member, PretrainedHeads)]
    else:
        others = first_members(params)
    pseudo = PseudoPairs(this.selected, read_pool(), run.labels, reader)
    seed = params.seed * 100 + this.number
    with scratch(params) as folder:
        steps = run.trainer.train_student(
            student, pseudo, params.pseudo_ratio, params.noise, seed, folder
        )
        limit = profile.student.max_steps
        say(f"The student took {steps:,} steps; student.max_steps is {limit or 'not set'}")
        if run.runtime.is_main_process:
            learned_from = pseudo.images if params.pseudo_ratio and student.trains_network else 0
            run.finish(this, student, others, steps, learned_from)


if __name__ == "__main__":
    main()
