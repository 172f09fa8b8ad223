"""Cache the frozen trunk's output, unless models are to read pixels."""

from radscribe import layout, schemas
from radscribe.compute import device
from radscribe.encoder.features import cache_features, write_index
from radscribe.encoder.folder import load_encoder
from radscribe.encoder.inputs import Pixels
from radscribe.params import Params
from stages.resume import scratch
from stages.run import spread, stage


@stage
def main(params: Params) -> None:
    if not params.sizes.features.cut:
        write_index(layout.FEATURES, None)
        return
    spread(params)
    with scratch(params) as folder:
        cache_features(
            layout.FEATURES,
            load_encoder(layout.ENCODER).backbone,
            Pixels(layout.IMAGES),
            schemas.read(layout.STUDIES, ["image_rows", "split"]),
            params.sizes.features,
            params.seed,
            device.start(params.compute),
            folder,
        )


if __name__ == "__main__":
    main()
