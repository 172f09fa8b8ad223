"""Read the labelled sets of `pretrain_on` into a table of films and a store of decoded images."""

from radscribe.core.params import Params
from radscribe.core.params.data import SourceParams
from radscribe.core.params.group import filled
from radscribe.data.sources.labelled import ingest_labelled
from stages.run import cache_folder, stage


@stage
def main(params: Params) -> None:
    size, source = params.active_profile.encoder_image_size, filled(SourceParams, params.source)
    ingest_labelled(params.pretrain_on, size, source, cache_folder())
