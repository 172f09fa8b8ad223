"""Cache the output of the backbone's frozen stages, if `features.cut` asks for it."""

from radscribe.core import artifacts, schemas
from radscribe.core.params import Params
from radscribe.models.encoder.features import cache_features, write_index
from radscribe.models.encoder.folder import load_encoder
from radscribe.models.encoder.inputs import open_pixels
from radscribe.training import device
from stages.resume import scratch
from stages.run import relaunch_with_torchrun, stage


@stage
def main(params: Params) -> None:
    if not params.active_profile.features.cut:
        write_index(artifacts.FEATURES, None)
        return
    relaunch_with_torchrun(params)
    with scratch(params) as folder:
        cache_features(
            artifacts.FEATURES,
            load_encoder(artifacts.ENCODER).backbone,
            open_pixels(artifacts.IMAGES, params.active_profile),
            schemas.read(artifacts.STUDIES, ["image_rows", "split"]),
            params.active_profile.features,
            params.seed,
            device.start(params.compute),
            folder,
        )


if __name__ == "__main__":
    main()
