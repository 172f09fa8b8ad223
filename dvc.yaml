# A stage's deps list its data first, then every module that it imports; a test holds them to that.

vars:
  - rounds: {"1": 0, "2": 1, "3": 2}  # each round, and the one before it

stages:
  survey:
    desc: Validate params and list the source files
    cmd: python -m stages.survey
    outs: [data/survey.json, data/borrowed.json]
    always_changed: true

  phantom:
    desc: Draw the synthetic data set
    cmd: python -m stages.phantom
    deps: [
      data/survey.json,
      stages/phantom.py, stages/__init__.py, stages/run.py, pipeline/radscribe/__init__.py,
      pipeline/radscribe/errors.py, pipeline/radscribe/layout.py, pipeline/radscribe/params,
      pipeline/radscribe/phantom, pipeline/radscribe/progress.py]
    params: [dataset, phantom]
    outs: [data/phantom]

  ingest:
    desc: Read studies and decode their images once
    cmd: python -m stages.ingest
    deps: [
      data/survey.json, data/phantom,
      stages/ingest.py, stages/__init__.py, stages/run.py, pipeline/radscribe/__init__.py,
      pipeline/radscribe/disk.py, pipeline/radscribe/errors.py, pipeline/radscribe/images,
      pipeline/radscribe/labeler, pipeline/radscribe/layout.py, pipeline/radscribe/params,
      pipeline/radscribe/progress.py, pipeline/radscribe/schemas.py, pipeline/radscribe/sources,
      pipeline/radscribe/tables.py]
    params: [dataset, data_root, pools, report_section, source, "profiles.${profile}.images"]
    outs: [
      data/ingest/studies.parquet, data/ingest/reports.parquet, data/ingest/images.npy,
      data/ingest/pool_labels.parquet, data/ingest/rejects.parquet]

  split:
    desc: Split by patient and apply the label budget
    cmd: python -m stages.split
    deps: [
      data/ingest/studies.parquet, data/ingest/reports.parquet, data/ingest/images.npy,
      data/ingest/rejects.parquet,
      stages/split.py, stages/__init__.py, stages/run.py, pipeline/radscribe/__init__.py,
      pipeline/radscribe/errors.py, pipeline/radscribe/images/__init__.py,
      pipeline/radscribe/images/attributes.py, pipeline/radscribe/images/store.py,
      pipeline/radscribe/layout.py, pipeline/radscribe/params, pipeline/radscribe/progress.py,
      pipeline/radscribe/schemas.py, pipeline/radscribe/sources, pipeline/radscribe/splits]
    params: [dataset, labeled_fraction, seed]
    outs: [
      data/split/studies.parquet, data/split/train.parquet, data/split/validation.parquet,
      data/split/test.parquet, data/split/hidden.parquet, data/split/rejects.parquet]

  labels:
    desc: Extract diseases and description patterns
    cmd: python -m stages.labels
    deps: [
      data/split/train.parquet, data/split/validation.parquet, phrases,
      stages/labels.py, stages/__init__.py, stages/run.py, pipeline/radscribe/__init__.py,
      pipeline/radscribe/errors.py, pipeline/radscribe/history, pipeline/radscribe/labeler,
      pipeline/radscribe/layout.py, pipeline/radscribe/params, pipeline/radscribe/schemas.py,
      pipeline/radscribe/tables.py, pipeline/radscribe/targets, pipeline/radscribe/text.py]
    outs: [data/labels/labels.parquet, data/labels/mentions.parquet]

  embed:
    desc: Embed words, sentences and reports
    cmd: python -m stages.embed
    deps: [
      data/split/train.parquet, phrases,
      stages/embed.py, stages/__init__.py, stages/run.py, pipeline/radscribe/__init__.py,
      pipeline/radscribe/compute/__init__.py, pipeline/radscribe/compute/rows.py,
      pipeline/radscribe/compute/weights.py, pipeline/radscribe/embeddings.py,
      pipeline/radscribe/errors.py, pipeline/radscribe/history, pipeline/radscribe/labeler,
      pipeline/radscribe/layout.py, pipeline/radscribe/params, pipeline/radscribe/progress.py,
      pipeline/radscribe/schemas.py, pipeline/radscribe/tables.py, pipeline/radscribe/targets,
      pipeline/radscribe/text.py]
    params: ["profiles.${profile}.sentence_encoder", "profiles.${profile}.model.drop_history"]
    outs: [data/embeddings]

  encoder:
    desc: Pretrain the encoder
    cmd: python -m stages.encoder
    deps: [
      data/split/train.parquet, data/split/validation.parquet, data/split/studies.parquet,
      data/ingest/images.npy, data/ingest/pool_labels.parquet, data/labels/labels.parquet,
      data/labels/mentions.parquet, data/embeddings, data/borrowed.json, phrases,
      stages/encoder.py, stages/__init__.py, stages/resume.py, stages/run.py,
      pipeline/radscribe/__init__.py, pipeline/radscribe/compute, pipeline/radscribe/embeddings.py,
      pipeline/radscribe/encoder, pipeline/radscribe/errors.py, pipeline/radscribe/folders.py,
      pipeline/radscribe/labeler, pipeline/radscribe/layout.py, pipeline/radscribe/params,
      pipeline/radscribe/progress.py, pipeline/radscribe/schemas.py, pipeline/radscribe/tables.py,
      pipeline/radscribe/targets, pipeline/radscribe/text.py, pipeline/radscribe/training]
    params: [
      seed, pretrain_on_pool_labels, start_from.encoder, compute.precision, compute.deterministic,
      use.description_patterns, use.self_attention, use.report_embedding,
      use.encoder_clinical_features, "profiles.${profile}.images", "profiles.${profile}.encoder",
      "profiles.${profile}.decoding.use_clinical"]
    outs: [models/encoder, reports/encoder_auc.csv]

  features:
    desc: Cache the frozen trunk's output
    cmd: python -m stages.features
    deps: [
      data/split/studies.parquet, data/ingest/images.npy, models/encoder,
      stages/features.py, stages/__init__.py, stages/resume.py, stages/run.py,
      pipeline/radscribe/__init__.py, pipeline/radscribe/compute, pipeline/radscribe/embeddings.py,
      pipeline/radscribe/encoder, pipeline/radscribe/errors.py, pipeline/radscribe/folders.py,
      pipeline/radscribe/labeler, pipeline/radscribe/layout.py, pipeline/radscribe/params,
      pipeline/radscribe/progress.py, pipeline/radscribe/schemas.py, pipeline/radscribe/tables.py,
      pipeline/radscribe/targets, pipeline/radscribe/text.py,
      pipeline/radscribe/training/__init__.py, pipeline/radscribe/training/checkpoint.py,
      pipeline/radscribe/training/noise.py]
    params: [seed, compute.precision, "profiles.${profile}.features"]
    outs: [data/features]

  scorer:
    desc: Train MedCLIP and embed the pool
    cmd: python -m stages.scorer
    deps: [
      data/split/train.parquet, data/split/validation.parquet, data/split/studies.parquet,
      data/ingest/images.npy, data/borrowed.json, phrases,
      stages/scorer.py, stages/__init__.py, stages/resume.py, stages/run.py,
      pipeline/radscribe/__init__.py, pipeline/radscribe/compute, pipeline/radscribe/embeddings.py,
      pipeline/radscribe/encoder, pipeline/radscribe/errors.py, pipeline/radscribe/folders.py,
      pipeline/radscribe/history, pipeline/radscribe/labeler, pipeline/radscribe/layout.py,
      pipeline/radscribe/params, pipeline/radscribe/progress.py, pipeline/radscribe/schemas.py,
      pipeline/radscribe/scorer, pipeline/radscribe/selftraining/__init__.py,
      pipeline/radscribe/selftraining/pool.py, pipeline/radscribe/selftraining/rounds.py,
      pipeline/radscribe/tables.py, pipeline/radscribe/targets, pipeline/radscribe/text.py,
      pipeline/radscribe/training]
    params: [
      seed, start_from.scorer, compute.precision, compute.deterministic,
      "profiles.${profile}.scorer", "profiles.${profile}.model.drop_history",
      "profiles.${profile}.model.findings_first"]
    outs: [models/scorer, data/pool_embeddings.npy, reports/scorer.json]

  teacher:
    desc: Train on the human pairs
    cmd: python -m stages.teacher
    deps: [
      data/split/train.parquet, data/split/validation.parquet, data/ingest/images.npy,
      data/features, data/embeddings, models/encoder, phrases,
      stages/teacher.py, stages/__init__.py, stages/resume.py, stages/run.py,
      pipeline/radscribe/__init__.py, pipeline/radscribe/compute,
      pipeline/radscribe/drafting/__init__.py, pipeline/radscribe/drafting/batches.py,
      pipeline/radscribe/drafting/drafter.py, pipeline/radscribe/embeddings.py,
      pipeline/radscribe/encoder, pipeline/radscribe/errors.py, pipeline/radscribe/folders.py,
      pipeline/radscribe/generators, pipeline/radscribe/history, pipeline/radscribe/labeler,
      pipeline/radscribe/layout.py, pipeline/radscribe/metrics, pipeline/radscribe/params,
      pipeline/radscribe/progress.py, pipeline/radscribe/schemas.py,
      pipeline/radscribe/selftraining, pipeline/radscribe/tables.py, pipeline/radscribe/targets,
      pipeline/radscribe/text.py, pipeline/radscribe/training]
    params: [
      generator, beam_size, seed, use, compute.precision, compute.deterministic,
      "profiles.${profile}.generator", "profiles.${profile}.encoder.frozen_stride",
      "profiles.${profile}.model",
      "profiles.${profile}.decoding", "profiles.${profile}.teacher"]
    outs: [models/rounds/0, data/rounds/0/validation.json]

  gate:
    foreach: ${rounds}
    do:
      desc: Go on only while validation improves
      cmd: python -m stages.gate ${key}
      deps: [
        "data/rounds/${item}/validation.json", data/split/studies.parquet,
        stages/gate.py, stages/__init__.py, stages/run.py, pipeline/radscribe/__init__.py,
        pipeline/radscribe/errors.py, pipeline/radscribe/layout.py, pipeline/radscribe/params,
        pipeline/radscribe/schemas.py, pipeline/radscribe/selftraining/__init__.py,
        pipeline/radscribe/selftraining/pool.py, pipeline/radscribe/selftraining/rounds.py]
      params: [max_rounds]
      outs: ["data/rounds/${key}/gate.json"]

  generate:
    foreach: ${rounds}
    do:
      desc: Write pseudo-reports by beam search
      cmd: python -m stages.generate ${key}
      deps: [
        "data/rounds/${key}/gate.json", "models/rounds/${item}", data/split/studies.parquet,
        data/ingest/images.npy, data/features, phrases,
        stages/generate.py, stages/__init__.py, stages/resume.py, stages/run.py,
        pipeline/radscribe/__init__.py, pipeline/radscribe/compute,
        pipeline/radscribe/drafting/__init__.py, pipeline/radscribe/drafting/batches.py,
        pipeline/radscribe/drafting/drafter.py, pipeline/radscribe/embeddings.py,
        pipeline/radscribe/encoder, pipeline/radscribe/errors.py, pipeline/radscribe/folders.py,
        pipeline/radscribe/generators, pipeline/radscribe/history, pipeline/radscribe/labeler,
        pipeline/radscribe/layout.py, pipeline/radscribe/params, pipeline/radscribe/progress.py,
        pipeline/radscribe/schemas.py, pipeline/radscribe/selftraining,
        pipeline/radscribe/tables.py, pipeline/radscribe/targets, pipeline/radscribe/text.py,
        pipeline/radscribe/training/__init__.py, pipeline/radscribe/training/checkpoint.py,
        pipeline/radscribe/training/noise.py]
      params: [compute.precision, "profiles.${profile}.decoding.batch_size"]
      outs: ["data/rounds/${key}/generated.parquet"]

  score:
    foreach: ${rounds}
    do:
      desc: Give each pair its MedCLIPScore
      cmd: python -m stages.score ${key}
      deps: [
        "data/rounds/${key}/generated.parquet", models/scorer, data/pool_embeddings.npy,
        data/split/studies.parquet,
        stages/score.py, stages/__init__.py, stages/resume.py, stages/run.py,
        pipeline/radscribe/__init__.py, pipeline/radscribe/compute,
        pipeline/radscribe/drafting/__init__.py, pipeline/radscribe/drafting/batches.py,
        pipeline/radscribe/drafting/drafter.py, pipeline/radscribe/embeddings.py,
        pipeline/radscribe/encoder, pipeline/radscribe/errors.py, pipeline/radscribe/folders.py,
        pipeline/radscribe/generators, pipeline/radscribe/history, pipeline/radscribe/labeler,
        pipeline/radscribe/layout.py, pipeline/radscribe/params, pipeline/radscribe/progress.py,
        pipeline/radscribe/schemas.py, pipeline/radscribe/scorer/__init__.py,
        pipeline/radscribe/scorer/medclip.py, pipeline/radscribe/selftraining,
        pipeline/radscribe/tables.py, pipeline/radscribe/targets, pipeline/radscribe/text.py,
        pipeline/radscribe/training/__init__.py, pipeline/radscribe/training/checkpoint.py,
        pipeline/radscribe/training/noise.py]
      params: [compute.precision]
      outs: ["data/rounds/${key}/scored.parquet"]

  threshold:
    foreach: ${rounds}
    do:
      desc: Keep the pairs at or above tau
      cmd: python -m stages.threshold ${key}
      deps: [
        "data/rounds/${key}/scored.parquet", data/split/train.parquet, data/labels/mentions.parquet,
        stages/threshold.py, stages/__init__.py, stages/run.py, pipeline/radscribe/__init__.py,
        pipeline/radscribe/errors.py, pipeline/radscribe/layout.py, pipeline/radscribe/params,
        pipeline/radscribe/progress.py, pipeline/radscribe/schemas.py,
        pipeline/radscribe/selftraining/__init__.py, pipeline/radscribe/selftraining/rounds.py,
        pipeline/radscribe/selftraining/threshold.py]
      params: [tau, "profiles.${profile}.selection"]
      outs: ["data/rounds/${key}/selected.parquet"]

  student:
    foreach: ${rounds}
    do:
      desc: Train a noisy student
      cmd: python -m stages.student ${key}
      deps: [
        "data/rounds/${key}/selected.parquet", "data/rounds/${key}/gate.json",
        data/split/studies.parquet, data/split/train.parquet, data/split/validation.parquet,
        data/ingest/images.npy, data/features, data/embeddings, models/encoder, phrases,
        stages/student.py, stages/__init__.py, stages/resume.py, stages/run.py, stages/teacher.py,
        pipeline/radscribe/__init__.py, pipeline/radscribe/compute,
        pipeline/radscribe/drafting/__init__.py, pipeline/radscribe/drafting/batches.py,
        pipeline/radscribe/drafting/drafter.py, pipeline/radscribe/embeddings.py,
        pipeline/radscribe/encoder, pipeline/radscribe/errors.py, pipeline/radscribe/folders.py,
        pipeline/radscribe/generators, pipeline/radscribe/history, pipeline/radscribe/labeler,
        pipeline/radscribe/layout.py, pipeline/radscribe/metrics, pipeline/radscribe/params,
        pipeline/radscribe/progress.py, pipeline/radscribe/schemas.py,
        pipeline/radscribe/selftraining, pipeline/radscribe/tables.py, pipeline/radscribe/targets,
        pipeline/radscribe/text.py, pipeline/radscribe/training]
      params: [
        generator, beam_size, seed, use, compute.precision, compute.deterministic,
        "profiles.${profile}.generator", "profiles.${profile}.encoder.frozen_stride",
        "profiles.${profile}.model",
        "profiles.${profile}.decoding", pseudo_ratio, noise,
        "profiles.${profile}.sentence_encoder", "profiles.${profile}.student"]
      outs: ["models/rounds/${key}", "data/rounds/${key}/validation.json"]

  choose:
    desc: Choose the best round on validation
    cmd: python -m stages.choose
    deps: [
      data/rounds/0/validation.json, data/rounds/1/validation.json, data/rounds/2/validation.json,
      data/rounds/3/validation.json, data/rounds/1/gate.json, data/rounds/1/scored.parquet,
      data/rounds/1/selected.parquet, data/rounds/2/gate.json, data/rounds/2/scored.parquet,
      data/rounds/2/selected.parquet, data/rounds/3/gate.json, data/rounds/3/scored.parquet,
      data/rounds/3/selected.parquet, data/split/studies.parquet,
      stages/choose.py, stages/__init__.py, stages/run.py, pipeline/radscribe/__init__.py,
      pipeline/radscribe/errors.py, pipeline/radscribe/layout.py, pipeline/radscribe/params,
      pipeline/radscribe/progress.py, pipeline/radscribe/schemas.py,
      pipeline/radscribe/selftraining/__init__.py, pipeline/radscribe/selftraining/rounds.py,
      pipeline/radscribe/tables.py]
    params: [
      dataset, report_section, profile, generator, labeled_fraction, seed, tau, start_from,
      pretrain_on_pool_labels, "profiles.${profile}.generator",
      "profiles.${profile}.sentence_encoder", "profiles.${profile}.encoder",
      "profiles.${profile}.scorer"]
    outs: [data/rounds.parquet, data/provenance.json, reports/rounds.csv]

  predict:
    desc: Draft the test split
    cmd: python -m stages.predict
    deps: [
      data/provenance.json, data/rounds.parquet, models/rounds/0, models/rounds/1, models/rounds/2,
      models/rounds/3, models/scorer, data/split/train.parquet, data/split/test.parquet,
      data/ingest/images.npy, data/features, phrases,
      stages/predict.py, stages/__init__.py, stages/run.py, pipeline/radscribe/__init__.py,
      pipeline/radscribe/compute, pipeline/radscribe/drafting, pipeline/radscribe/embeddings.py,
      pipeline/radscribe/encoder, pipeline/radscribe/errors.py, pipeline/radscribe/folders.py,
      pipeline/radscribe/generators, pipeline/radscribe/history, pipeline/radscribe/labeler,
      pipeline/radscribe/layout.py, pipeline/radscribe/params, pipeline/radscribe/progress.py,
      pipeline/radscribe/schemas.py, pipeline/radscribe/scorer, pipeline/radscribe/tables.py,
      pipeline/radscribe/targets, pipeline/radscribe/text.py, pipeline/radscribe/training]
    params: [compute.precision, "profiles.${profile}.decoding.batch_size"]
    outs: [data/test_predictions.parquet]

  evaluate:
    desc: Score the drafts beside the baselines
    cmd: python -m stages.evaluate
    deps: [
      data/test_predictions.parquet, data/provenance.json, data/split/train.parquet,
      data/split/validation.parquet, data/split/test.parquet, phrases,
      stages/evaluate.py, stages/__init__.py, stages/run.py, pipeline/radscribe/__init__.py,
      pipeline/radscribe/errors.py, pipeline/radscribe/history, pipeline/radscribe/labeler,
      pipeline/radscribe/layout.py, pipeline/radscribe/metrics, pipeline/radscribe/params,
      pipeline/radscribe/progress.py, pipeline/radscribe/schemas.py, pipeline/radscribe/tables.py,
      pipeline/radscribe/text.py]
    outs: [
      reports/evaluation.json, reports/findings.csv, reports/predictions.csv,
      reports/references.csv]
    metrics:
      - reports/metrics.json: {cache: false}

  deliver:
    desc: Assemble the best model with its scorer and card
    cmd: python -m stages.deliver
    deps: [
      data/provenance.json, reports/evaluation.json, models/rounds/0, models/rounds/1,
      models/rounds/2, models/rounds/3, models/scorer, phrases,
      stages/deliver.py, stages/__init__.py, stages/run.py, pipeline/radscribe/__init__.py,
      pipeline/radscribe/card, pipeline/radscribe/errors.py, pipeline/radscribe/folders.py,
      pipeline/radscribe/history, pipeline/radscribe/labeler, pipeline/radscribe/layout.py,
      pipeline/radscribe/metrics, pipeline/radscribe/params, pipeline/radscribe/tables.py,
      pipeline/radscribe/text.py]
    outs: [models/best]

  audit:
    desc: Compare pseudo-reports with the hidden reports
    cmd: python -m stages.audit
    deps: [
      data/split/hidden.parquet, data/rounds/1/scored.parquet, data/rounds/1/selected.parquet,
      data/rounds/2/scored.parquet, data/rounds/2/selected.parquet, data/rounds/3/scored.parquet,
      data/rounds/3/selected.parquet, phrases,
      stages/audit.py, stages/__init__.py, stages/run.py, pipeline/radscribe/__init__.py,
      pipeline/radscribe/errors.py, pipeline/radscribe/labeler, pipeline/radscribe/layout.py,
      pipeline/radscribe/metrics, pipeline/radscribe/params, pipeline/radscribe/schemas.py,
      pipeline/radscribe/tables.py]
    outs: [reports/audit.json]

  review:
    desc: Write the review page
    cmd: python -m stages.review
    deps: [
      reports/evaluation.json, reports/audit.json, reports/scorer.json, reports/encoder_auc.csv,
      data/rounds.parquet, data/test_predictions.parquet, data/split/studies.parquet,
      data/split/test.parquet, data/split/rejects.parquet, data/labels/labels.parquet,
      data/ingest/images.npy, data/rounds/1/scored.parquet, data/rounds/1/selected.parquet,
      data/rounds/2/scored.parquet, data/rounds/2/selected.parquet, data/rounds/3/scored.parquet,
      data/rounds/3/selected.parquet, phrases,
      stages/review.py, stages/__init__.py, stages/run.py, pipeline/radscribe/__init__.py,
      pipeline/radscribe/errors.py, pipeline/radscribe/history, pipeline/radscribe/labeler,
      pipeline/radscribe/layout.py, pipeline/radscribe/metrics, pipeline/radscribe/params,
      pipeline/radscribe/queries.py, pipeline/radscribe/review, pipeline/radscribe/schemas.py,
      pipeline/radscribe/tables.py, pipeline/radscribe/text.py]
    params: [tau]
    outs: [reports/index.html]

plots:
  - Validation by round:
      x: round
      y: {reports/rounds.csv: [bleu_4, f1_micro]}
      y_label: validation
  - Test F1 by finding:
      template: bar_horizontal_sorted
      x: f1
      y: {reports/findings.csv: finding}
