# A stage is given only the params that it lists: under params and meta.params, and the profile's
# keys under meta.profile. survey writes their resolved values, with a hash of the code that the
# stage imports, to data/code/<stage>. So a stage runs again exactly when one of those changes.

vars:
  - rounds: {"1": 0, "2": 1, "3": 2}  # each round, and the one before it

stages:
  survey:
    desc: Check the params, list the source files and hash each stage's code
    cmd: python -m stages.survey
    outs: [
      data/survey.json, data/pretraining_survey.json, data/borrowed.json, data/borrowed_scorer.json,
      data/borrowed_pretrained.json, data/outside_survey.json, data/code]
    always_changed: true

  pretraining_data:
    desc: Read the labelled films of pretrain_on
    cmd: python -m stages.pretraining_data
    deps: [data/code/pretraining_data, data/pretraining_survey.json]
    params: [
      pretrain_on, source.max_lost, source.hash_contents, source.accept_licence,
      source.chestmnist_url]
    meta: {profile: [images.size, encoder.image_size]}
    outs: [data/pretraining]

  ingest:
    desc: Draw or read the studies, and decode their images once
    cmd: python -m stages.ingest
    deps: [data/code/ingest, data/survey.json]
    params: [dataset, data_root, pools, report_section, source, phantom]
    meta: {profile: [images]}
    outs: [
      data/phantom, data/ingest/studies.parquet, data/ingest/reports.parquet,
      data/ingest/images.npy, data/ingest/copies.json, data/ingest/rejects.parquet]

  split:
    desc: Split by patient and apply the label budget
    cmd: python -m stages.split
    deps: [
      data/code/split, data/ingest/studies.parquet, data/ingest/reports.parquet,
      data/ingest/copies.json, data/ingest/images.npy, data/ingest/rejects.parquet,
      data/survey.json]
    params: [
      labeled_fraction, seed, source.frozen_test, use.cross_validation, use.budget_validation]
    outs: [
      data/split/studies.parquet, data/split/train.parquet, data/split/validation.parquet,
      data/split/test.parquet, data/split/hidden.parquet, data/split/indications.parquet,
      data/split/rejects.parquet]

  outside:
    desc: Match the tables of outside_models to the studies
    cmd: python -m stages.outside
    deps: [data/code/outside, data/outside_survey.json, data/split/studies.parquet, phrases]
    params: [outside_models, report_section]
    outs: [data/outside/probabilities.parquet, data/outside/reports.parquet]

  pretrain:
    desc: Pretrain the image encoder, once for every site, seed, budget, method and tau
    cmd: python -m stages.pretrain
    deps: [data/code/pretrain, data/pretraining, data/borrowed_pretrained.json]
    meta:
      params: [start_from.pretrained, compute]
      profile: [
        pretrain, images.size, encoder.image_size, encoder.backbone, encoder.pretrained,
        encoder.stride, encoder.width, encoder.stochastic_depth, scorer.probe]
    outs: [models/pretrained]

  screen:
    desc: Fit the input check, screen the pool, and find test images among the pretraining films
    cmd: python -m stages.screen
    deps: [
      data/code/screen, data/split/studies.parquet, data/ingest/images.npy, data/pretraining,
      models/pretrained]
    params: [seed, use.pool_screening]
    outs: [models/input_check, data/screened_out.parquet, data/pretraining_overlap.parquet]

  labels:
    desc: Read each visible report once, into labels, targets and embeddings
    cmd: python -m stages.labels
    deps: [data/code/labels, data/split/train.parquet, data/split/validation.parquet, phrases]
    meta:
      params: [compute.device]
      profile: [model.drop_history, model.findings_first, sentence_encoder]
    outs: [
      data/labels/targets.parquet, data/labels/labels.parquet, data/labels/mentions.parquet,
      data/embeddings]

  encoder:
    desc: Train the supervised network
    cmd: python -m stages.encoder
    deps: [
      data/code/encoder, data/ingest/images.npy, data/embeddings, models/pretrained, phrases,
      data/split/train.parquet, data/split/validation.parquet, data/labels/targets.parquet,
      data/borrowed.json]
    params: [
      seed, inputs, use.description_patterns, use.self_attention, use.report_embedding,
      use.encoder_clinical_features, start_from.encoder, start_from.model, compute.processes,
      compute.machines]
    meta: {params: [compute], profile: [images, encoder]}
    outs: [models/encoder]

  scorer:
    desc: Train the scorer
    cmd: python -m stages.scorer
    deps: [
      data/code/scorer, data/ingest/images.npy, data/borrowed.json, data/borrowed_scorer.json,
      data/split/train.parquet, data/split/validation.parquet, data/labels/targets.parquet,
      data/pretraining, models/pretrained, data/outside/probabilities.parquet, phrases]
    params: [
      seed, scorers, members, chest_model, start_from.scorer, start_from.model, compute.processes,
      compute.machines]
    meta:
      params: [compute]
      profile: [scorer, model.findings_first, encoder.backbone, encoder.lateral, teacher.members]
    outs: [models/scorer, reports/scorer.json]

  teacher:
    desc: Fit the members, and train the first teacher on the human pairs
    cmd: python -m stages.teacher
    deps: [
      data/code/teacher, data/pretraining, data/ingest/images.npy, data/embeddings,
      data/borrowed.json, phrases, data/split/train.parquet, data/split/validation.parquet,
      data/labels/targets.parquet, data/split/studies.parquet, data/split/indications.parquet,
      data/screened_out.parquet, models/pretrained, models/encoder,
      data/outside/probabilities.parquet]
    params: [
      generator, generators, members, chest_model, inputs, beam_size, seed, use, report_section,
      start_from.encoder, start_from.model, compute.processes, compute.machines]
    meta:
      params: [compute]
      profile: [
        images, encoder, features, model, decoding, teacher, student.members, student.inputs,
        student.recombined]
    outs: [models/members, models/rounds/0, data/rounds/0/validation.json, reports/encoder_auc.csv]

  predict_teacher:
    desc: Export the graphs, and draft the test split with round 0's models
    cmd: python -m stages.predict_teacher
    deps: [
      data/code/predict_teacher, models/rounds/0, data/rounds/0/validation.json, models/scorer,
      data/split/train.parquet, data/split/test.parquet, data/ingest/images.npy, phrases]
    meta:
      params: [generator, compute.device]
      profile: [
        decoding.batch_size, scorer.kind, teacher.members, teacher.inputs, student.members,
        student.inputs]
    outs: [data/teacher_predictions.parquet, models/graphs]

  generate:
    foreach: ${rounds}
    do:
      desc: While validation improves, the teacher writes pseudo-reports by beam search
      cmd: python -m stages.generate ${key}
      deps: [
        data/code/generate, "data/code/round-${key}", data/split/train.parquet,
        data/labels/targets.parquet, "data/rounds/${item}/validation.json", "models/rounds/${item}",
        data/split/studies.parquet, data/split/indications.parquet, data/screened_out.parquet,
        data/ingest/images.npy, data/outside/reports.parquet, phrases]
      params: [method, methods]
      meta:
        params: [generator, compute]
        profile: [
          decoding.batch_size, model.drop_history, model.findings_first, teacher.members,
          teacher.inputs]
      outs: ["data/rounds/${key}/gate.json", "data/rounds/${key}/generated.parquet"]

  score:
    foreach: ${rounds}
    do:
      desc: Give each pair its MedCLIPScore
      cmd: python -m stages.score ${key}
      deps: [
        data/code/score, "data/rounds/${key}/generated.parquet", models/scorer,
        data/split/studies.parquet, data/split/indications.parquet, data/screened_out.parquet,
        data/ingest/images.npy]
      meta: {params: [compute], profile: [scorer.kind, encoder.lateral, teacher.members]}
      outs: ["data/rounds/${key}/scored.parquet"]

  threshold:
    foreach: ${rounds}
    do:
      desc: Keep the pairs at or above tau
      cmd: python -m stages.threshold ${key}
      deps: [data/code/threshold, "data/rounds/${key}/scored.parquet"]
      params: [tau, filters]
      meta: {profile: [selection]}
      outs: ["data/rounds/${key}/selected.parquet"]

  student:
    foreach: ${rounds}
    do:
      desc: Train a noisy student, which joins the next teacher
      cmd: python -m stages.student ${key}
      deps: [
        data/code/student, data/pretraining, "data/rounds/${key}/selected.parquet",
        "data/rounds/${key}/gate.json", "models/rounds/${item}", data/ingest/images.npy,
        data/embeddings, data/borrowed.json, phrases, data/split/train.parquet,
        data/split/validation.parquet, data/labels/targets.parquet, data/split/studies.parquet,
        data/split/indications.parquet, data/screened_out.parquet, models/pretrained,
        models/encoder, models/members]
      params: [
        method, methods, generator, generators, members, inputs, beam_size, seed, use,
        report_section, pseudo_ratio, noise, start_from.model, compute.processes, compute.machines]
      meta:
        params: [compute]
        profile: [images, encoder, model, decoding, sentence_encoder, teacher, student]
      outs: ["models/rounds/${key}", "data/rounds/${key}/validation.json"]

  predict:
    desc: Choose the best round on validation, and draft the test split
    cmd: python -m stages.predict
    deps: [
      data/code/predict, data/rounds, models/rounds, models/scorer, models/graphs,
      models/pretrained, data/teacher_predictions.parquet, data/split/studies.parquet,
      data/split/indications.parquet, data/screened_out.parquet, data/split/train.parquet,
      data/split/validation.parquet, data/split/test.parquet, data/pretraining_overlap.parquet,
      data/ingest/images.npy, data/outside, phrases]
    params: [
      dataset, report_section, method, profile, generator, labeled_fraction, seed, tau, start_from,
      chest_model]
    meta:
      params: [compute.device]
      profile: [
        decoding.batch_size, sentence_encoder, encoder, scorer, features, teacher.members,
        teacher.inputs, student.members, student.inputs]
    outs: [
      data/rounds.parquet, data/provenance.json, reports/rounds.csv, data/test_predictions.parquet]

  evaluate:
    desc: Score the drafts beside the baselines, and deliver the best model with its card
    cmd: python -m stages.evaluate
    deps: [
      data/code/evaluate, data/test_predictions.parquet, data/provenance.json,
      data/split/train.parquet, data/split/validation.parquet, data/split/test.parquet,
      data/split/studies.parquet, data/ingest/images.npy, phrases, reports/scorer.json,
      models/rounds, models/scorer, models/graphs, models/input_check, models/pretrained]
    outs: [
      reports/evaluation.json, reports/findings.csv, reports/predictions.csv,
      reports/references.csv, data/test_outcomes.parquet, data/test_resamples.parquet, models/best]
    metrics:
      - reports/metrics.json: {cache: false}

  review:
    desc: Audit what the student was taught, write the review page and give the verdict
    cmd: python -m stages.review
    deps: [
      data/code/review, data/split/hidden.parquet, reports/evaluation.json, reports/scorer.json,
      reports/encoder_auc.csv, data/rounds.parquet, data/test_predictions.parquet,
      data/split/studies.parquet, data/split/test.parquet, data/split/rejects.parquet,
      data/labels/labels.parquet, data/ingest/images.npy, data/rounds, phrases,
      data/screened_out.parquet, data/test_outcomes.parquet]
    params: [tau, filters, method, methods]
    meta: {profile: [selection]}
    outs: [reports/audit.json, reports/index.html]

plots:
  - Validation by round:
      x: round
      y: {reports/rounds.csv: [bleu_4, f1_micro]}
      y_label: validation
  - Test F1 by finding:
      template: bar_horizontal_sorted
      x: f1
      y: {reports/findings.csv: finding}
