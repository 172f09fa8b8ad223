"""Train the supervised network on the site's labels and report embeddings."""

from radscribe.core import artifacts
from radscribe.core.params import Params
from radscribe.models.classifier.members import save_member
from radscribe.models.encoder.training import out_of_fold_logits, train_network
from radscribe.models.training_context import TrainingContext
from stages.run import cache_folder, stage
from stages.workers import resumable_work


@stage
def main(params: Params) -> None:
    with resumable_work(params) as scratch:
        context = TrainingContext(params, cache_folder(), scratch, params.use.description_patterns)
        encoder = train_network(context, "encoder", context.train, params.seed)
        if context.cross_validated:
            encoder.out_of_fold = out_of_fold_logits(context)
        if context.runtime.is_main_process:
            save_member(artifacts.ENCODER, encoder)
