"""The generators that the `generator` param can name. Importing this does not import torch."""

GENERATORS = {
    "guided": "radscribe.models.generators.guided:GuidedGenerator",
    "transformer": "radscribe.models.generators.transformer:TransformerGenerator",
    "hierarchical": "radscribe.models.generators.hierarchical.generator:HierarchicalGenerator",
}
