# A stage depends on its data, its params and data/code/<stage>: a hash of the code that it imports,
# with the resolved values of its params and of the profile's keys that it names under meta.profile.

vars:
  - rounds: {"1": 0, "2": 1, "3": 2}  # each round, and the one before it

stages:
  survey:
    desc: Validate params, list the source files and hash each stage's code
    cmd: python -m stages.survey
    outs: [data/survey.json, data/borrowed.json, data/code]
    always_changed: true

  phantom:
    desc: Draw the synthetic data set
    cmd: python -m stages.phantom
    deps: [data/code/phantom, data/survey.json]
    params: [dataset, phantom]
    outs: [data/phantom]

  ingest:
    desc: Read studies and decode their images once
    cmd: python -m stages.ingest
    deps: [data/code/ingest, data/survey.json, data/phantom]
    params: [dataset, data_root, pools, pretrain_on, report_section, source]
    meta: {profile: [images]}
    outs: [
      data/ingest/studies.parquet, data/ingest/reports.parquet, data/ingest/images.npy,
      data/ingest/pool_labels.parquet, data/ingest/rejects.parquet]

  split:
    desc: Split by patient and apply the label budget
    cmd: python -m stages.split
    deps: [
      data/code/split, data/ingest/studies.parquet, data/ingest/reports.parquet,
      data/ingest/images.npy, data/ingest/rejects.parquet, data/survey.json]
    params: [dataset, labeled_fraction, seed, use.cross_validation, use.budget_validation]
    outs: [
      data/split/studies.parquet, data/split/train.parquet, data/split/validation.parquet,
      data/split/test.parquet, data/split/hidden.parquet, data/split/indications.parquet,
      data/split/rejects.parquet]

  screen:
    desc: Learn what a frontal film looks like, and screen the pool
    cmd: python -m stages.screen
    deps: [data/code/screen, data/split/studies.parquet, data/ingest/images.npy]
    params: [seed, use.pool_screening]
    outs: [models/input_check, data/screened_out.parquet]

  labels:
    desc: Extract diseases and description patterns
    cmd: python -m stages.labels
    deps: [data/code/labels, data/split/train.parquet, data/split/validation.parquet, phrases]
    outs: [data/labels/labels.parquet, data/labels/mentions.parquet]

  embed:
    desc: Embed words, sentences and reports
    cmd: python -m stages.embed
    deps: [data/code/embed, data/split/train.parquet, phrases]
    meta: {profile: [sentence_encoder, model.drop_history]}
    outs: [data/embeddings]

  encoder:
    desc: Pretrain the encoder and its peers
    cmd: python -m stages.encoder
    deps: [
      data/code/encoder, data/split/train.parquet, data/split/validation.parquet,
      data/split/studies.parquet, data/ingest/images.npy, data/ingest/pool_labels.parquet,
      data/labels/labels.parquet, data/labels/mentions.parquet, data/embeddings, data/borrowed.json,
      phrases]
    params: [
      seed, pretrain_on_pool_labels, start_from, compute.precision, compute.deterministic,
      compute.processes, compute.machines, use.description_patterns, use.self_attention,
      use.report_embedding, use.encoder_clinical_features]
    meta: {profile: [images, encoder, decoding.use_clinical]}
    outs: [models/encoder, data/out_of_fold.safetensors, reports/encoder_auc.csv]

  features:
    desc: Cache the output of the backbone's frozen stages
    cmd: python -m stages.features
    deps: [data/code/features, data/split/studies.parquet, data/ingest/images.npy, models/encoder]
    params: [seed, compute.precision]
    meta: {profile: [features]}
    outs: [data/features]

  probes:
    desc: Fit the teacher's probes on frozen backbones, every view and the indication
    cmd: python -m stages.probes
    deps: [
      data/code/probes, data/split/studies.parquet, data/split/train.parquet,
      data/split/indications.parquet, data/ingest/images.npy, data/labels/labels.parquet,
      data/labels/mentions.parquet, data/embeddings, phrases]
    params: [use.description_patterns, compute.precision]
    meta: {profile: [features]}
    outs: [models/probes, data/probe_scores.npy]

  scorer:
    desc: Train MedCLIP and embed the pool
    cmd: python -m stages.scorer
    deps: [
      data/code/scorer, data/split/train.parquet, data/split/validation.parquet,
      data/split/studies.parquet, data/ingest/images.npy, data/borrowed.json, phrases,
      data/screened_out.parquet]
    params: [
      seed, start_from, compute.precision, compute.deterministic, compute.processes,
      compute.machines]
    meta: {profile: [scorer, model.drop_history, model.findings_first, encoder]}
    outs: [models/scorer, data/pool_embeddings.npy, reports/scorer.json]

  teacher:
    desc: Train on the human pairs, and join the peers and probes as the first teacher
    cmd: python -m stages.teacher
    deps: [
      data/code/teacher, data/split/train.parquet, data/split/validation.parquet,
      data/ingest/images.npy, data/features, data/embeddings, models/encoder, phrases,
      data/probe_scores.npy, data/out_of_fold.safetensors, data/split/studies.parquet,
      data/screened_out.parquet, data/borrowed.json]
    params: [
      generator, beam_size, seed, use, compute.precision, compute.deterministic, compute.processes,
      compute.machines, start_from]
    meta: {profile: [model, decoding, teacher, encoder]}
    outs: [models/rounds/0, data/rounds/0/validation.json]

  gate:
    foreach: ${rounds}
    do:
      desc: Go on only while validation improves
      cmd: python -m stages.gate ${key}
      deps: [
        data/code/gate, "data/rounds/${item}/validation.json", data/split/studies.parquet,
        data/screened_out.parquet]
      params: [max_rounds]
      outs: ["data/rounds/${key}/gate.json"]

  generate:
    foreach: ${rounds}
    do:
      desc: The teacher writes pseudo-reports by beam search
      cmd: python -m stages.generate ${key}
      deps: [
        data/code/generate, "data/rounds/${key}/gate.json", "models/rounds/${item}",
        data/split/studies.parquet, data/ingest/images.npy, data/features, phrases,
        data/screened_out.parquet, data/probe_scores.npy]
      params: [compute.precision]
      meta: {profile: [decoding]}
      outs: ["data/rounds/${key}/generated.parquet"]

  score:
    foreach: ${rounds}
    do:
      desc: Give each pair its MedCLIPScore
      cmd: python -m stages.score ${key}
      deps: [
        data/code/score, "data/rounds/${key}/generated.parquet", models/scorer,
        data/pool_embeddings.npy, data/split/studies.parquet, data/screened_out.parquet]
      params: [compute.precision]
      outs: ["data/rounds/${key}/scored.parquet"]

  threshold:
    foreach: ${rounds}
    do:
      desc: Keep the pairs at or above tau
      cmd: python -m stages.threshold ${key}
      deps: [
        data/code/threshold, "data/rounds/${key}/scored.parquet", data/split/train.parquet,
        data/labels/mentions.parquet]
      params: [tau]
      meta: {profile: [selection]}
      outs: ["data/rounds/${key}/selected.parquet"]

  student:
    foreach: ${rounds}
    do:
      desc: Train a noisy student, which joins the next teacher
      cmd: python -m stages.student ${key}
      deps: [
        data/code/student, "data/rounds/${key}/selected.parquet", "data/rounds/${key}/gate.json",
        data/split/studies.parquet, data/split/train.parquet, data/split/validation.parquet,
        data/ingest/images.npy, data/features, data/embeddings, models/encoder, phrases,
        "models/rounds/${item}", data/screened_out.parquet, data/probe_scores.npy,
        data/out_of_fold.safetensors, data/borrowed.json]
      params: [
        generator, beam_size, seed, use, compute.precision, compute.deterministic,
        compute.processes, compute.machines, pseudo_ratio, noise, start_from]
      meta: {profile: [model, decoding, sentence_encoder, student, encoder, teacher]}
      outs: ["models/rounds/${key}", "data/rounds/${key}/validation.json"]

  choose:
    desc: Choose the best round on validation
    cmd: python -m stages.choose
    deps: [data/code/choose, data/rounds, data/split/studies.parquet, data/screened_out.parquet]
    params: [
      dataset, report_section, profile, generator, labeled_fraction, seed, tau, start_from,
      pretrain_on_pool_labels]
    meta: {profile: [sentence_encoder, encoder, scorer, features]}
    outs: [data/rounds.parquet, data/provenance.json, reports/rounds.csv]

  predict:
    desc: Draft the test split
    cmd: python -m stages.predict
    deps: [
      data/code/predict, data/provenance.json, data/rounds.parquet, models/rounds, models/scorer,
      data/split/train.parquet, data/split/test.parquet, data/ingest/images.npy, data/features,
      phrases, data/probe_scores.npy]
    params: [compute.precision]
    meta: {profile: [decoding.batch_size]}
    outs: [data/test_predictions.parquet]

  evaluate:
    desc: Score the drafts beside the baselines
    cmd: python -m stages.evaluate
    deps: [
      data/code/evaluate, data/test_predictions.parquet, data/provenance.json,
      data/split/train.parquet, data/split/validation.parquet, data/split/test.parquet, phrases,
      models/rounds, reports/scorer.json]
    outs: [
      reports/evaluation.json, reports/findings.csv, reports/predictions.csv,
      reports/references.csv, data/test_outcomes.parquet]
    metrics:
      - reports/metrics.json: {cache: false}

  deliver:
    desc: Assemble the best model with its scorer and card
    cmd: python -m stages.deliver
    deps: [
      data/code/deliver, data/provenance.json, reports/evaluation.json, models/rounds,
      models/scorer, phrases, models/probes, models/input_check, data/split/studies.parquet,
      data/split/train.parquet, data/ingest/images.npy]
    outs: [models/best]

  audit:
    desc: Compare pseudo-reports with the hidden reports
    cmd: python -m stages.audit
    deps: [data/code/audit, data/split/hidden.parquet, data/rounds, phrases]
    outs: [reports/audit.json]

  review:
    desc: Write the review page
    cmd: python -m stages.review
    deps: [
      data/code/review, reports/evaluation.json, reports/audit.json, reports/scorer.json,
      reports/encoder_auc.csv, data/rounds.parquet, data/test_predictions.parquet,
      data/split/studies.parquet, data/split/test.parquet, data/split/rejects.parquet,
      data/labels/labels.parquet, data/ingest/images.npy, data/rounds, phrases,
      data/screened_out.parquet, data/test_outcomes.parquet]
    params: [tau]
    meta: {profile: [selection]}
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
