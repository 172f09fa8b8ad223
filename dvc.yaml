# A stage depends on its data, its params and data/code/<stage>: a hash of the code that it imports,
# with the resolved values of its params and of the profile's keys that it names under meta.profile.

vars:
  - rounds: {"1": 0, "2": 1, "3": 2}  # each round, and the one before it

stages:
  survey:
    desc: Validate params, list the source files and hash each stage's code
    cmd: python -m stages.survey
    outs: [
      data/survey.json, data/pretraining_survey.json, data/borrowed.json, data/borrowed_scorer.json,
      data/code]
    always_changed: true

  pretraining_data:
    desc: Read the labelled films of pretrain_on
    cmd: python -m stages.pretraining_data
    deps: [data/code/pretraining_data, data/pretraining_survey.json]
    meta: {params: [pretrain_on, source.max_lost], profile: [images.size, encoder.image_size]}
    outs: [data/pretraining]

  pretrain:
    desc: Learn chests from labelled films, once for every site, seed, budget and tau
    cmd: python -m stages.pretrain
    deps: [data/code/pretrain, data/pretraining, data/pretraining_survey.json]
    params: [compute.precision, compute.deterministic]
    meta:
      profile: [
        pretrain, encoder.backbone, encoder.pretrained, encoder.stride, encoder.width,
        encoder.stochastic_depth, scorer.probe]
    outs: [models/pretrained]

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
    params: [dataset, data_root, pools, report_section, source]
    meta: {profile: [images]}
    outs: [
      data/ingest/studies.parquet, data/ingest/reports.parquet, data/ingest/images.npy,
      data/ingest/copies.json, data/ingest/rejects.parquet]

  split:
    desc: Split by patient and apply the label budget
    cmd: python -m stages.split
    deps: [
      data/code/split, data/ingest/studies.parquet, data/ingest/reports.parquet,
      data/ingest/copies.json, data/ingest/images.npy, data/ingest/rejects.parquet,
      data/survey.json]
    params: [dataset, labeled_fraction, seed]
    meta: {params: [use.cross_validation, use.budget_validation]}
    outs: [
      data/split/studies.parquet, data/split/train.parquet, data/split/validation.parquet,
      data/split/test.parquet, data/split/hidden.parquet, data/split/indications.parquet,
      data/split/rejects.parquet]

  overlap:
    desc: Find validation and test images among the pretraining films
    cmd: python -m stages.overlap
    deps: [data/code/overlap, data/split/studies.parquet, data/ingest/images.npy, models/pretrained]
    outs: [data/pretraining_overlap.parquet]

  screen:
    desc: Learn what a frontal film looks like, and screen the pool
    cmd: python -m stages.screen
    deps: [
      data/code/screen, data/split/studies.parquet, data/ingest/images.npy, data/pretraining,
      models/pretrained]
    params: [seed]
    meta: {params: [use.pool_screening]}
    outs: [models/input_check, data/screened_out.parquet]

  labels:
    desc: Read each visible report once, into the targets of every trainer
    cmd: python -m stages.labels
    deps: [data/code/labels, data/split/train.parquet, data/split/validation.parquet, phrases]
    meta: {profile: [model.drop_history, model.findings_first]}
    outs: [data/labels/targets.parquet, data/labels/labels.parquet, data/labels/mentions.parquet]

  embed:
    desc: Embed words, sentences and reports
    cmd: python -m stages.embed
    deps: [data/code/embed, data/split/train.parquet, data/labels/targets.parquet, phrases]
    meta: {profile: [sentence_encoder]}
    outs: [data/embeddings]

  encoder:
    desc: Train the supervised network and its peers
    cmd: python -m stages.encoder
    deps: [
      data/code/encoder, data/ingest/images.npy, data/embeddings, models/pretrained, phrases,
      data/split/train.parquet, data/split/validation.parquet, data/labels/targets.parquet,
      data/borrowed.json]
    params: [
      seed, compute.precision, compute.deterministic, compute.processes, compute.machines,
      use.description_patterns, use.self_attention, use.report_embedding,
      use.encoder_clinical_features]
    meta:
      params: [start_from.encoder, start_from.model]
      profile: [images, encoder, decoding.use_clinical]
    outs: [models/encoder, data/out_of_fold/network.parquet]

  probes:
    desc: Fit the teacher's probe on frozen backbones
    cmd: python -m stages.probes
    deps: [
      data/code/probes, data/ingest/images.npy, models/pretrained, phrases,
      data/split/train.parquet, data/split/validation.parquet, data/labels/targets.parquet]
    params: [use.description_patterns, compute.precision]
    meta: {profile: [features]}
    outs: [models/probes, data/out_of_fold/probes.parquet]

  scorer:
    desc: Train MedCLIP
    cmd: python -m stages.scorer
    deps: [
      data/code/scorer, data/ingest/images.npy, data/embeddings, data/borrowed.json, phrases,
      data/split/train.parquet, data/split/validation.parquet, data/labels/targets.parquet,
      data/borrowed_scorer.json, data/pretraining, models/pretrained]
    params: [seed, compute.precision, compute.deterministic, compute.processes, compute.machines]
    meta:
      params: [start_from.scorer, start_from.model]
      profile: [scorer, model.findings_first, encoder.backbone, encoder.lateral]
    outs: [models/scorer, reports/scorer.json]

  teacher:
    desc: Train on the human pairs, and join the probes and peers as the first teacher
    cmd: python -m stages.teacher
    deps: [
      data/code/teacher, data/ingest/images.npy, data/embeddings, data/borrowed.json, phrases,
      data/split/train.parquet, data/split/validation.parquet, data/labels/targets.parquet,
      data/split/studies.parquet, data/split/indications.parquet, data/screened_out.parquet,
      models/pretrained, models/encoder, models/probes, data/out_of_fold]
    params: [
      generator, beam_size, seed, use, report_section, compute.precision, compute.deterministic,
      compute.processes, compute.machines]
    meta:
      params: [start_from.model]
      profile: [images, encoder, model, decoding, teacher]
    outs: [models/rounds/0, data/rounds/0/validation.json, reports/encoder_auc.csv]

  predict_teacher:
    desc: Draft the test split with the first teacher and the supervised model, and export graphs
    cmd: python -m stages.predict_teacher
    deps: [
      data/code/predict_teacher, models/rounds/0, models/scorer, data/split/train.parquet,
      data/split/test.parquet, data/ingest/images.npy, phrases]
    params: [compute.precision]
    outs: [data/teacher_predictions.parquet, models/graphs]

  gate:
    foreach: ${rounds}
    do:
      desc: Go on only while validation improves
      cmd: python -m stages.gate ${key}
      deps: [
        data/code/gate, "data/rounds/${item}/validation.json", data/split/studies.parquet,
        data/split/indications.parquet, data/screened_out.parquet]
      params: [max_rounds]
      outs: ["data/rounds/${key}/gate.json"]

  generate:
    foreach: ${rounds}
    do:
      desc: The teacher writes pseudo-reports by beam search
      cmd: python -m stages.generate ${key}
      deps: [
        data/code/generate, "data/rounds/${key}/gate.json", "models/rounds/${item}",
        data/split/studies.parquet, data/split/indications.parquet, data/screened_out.parquet,
        data/ingest/images.npy, phrases]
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
        data/split/studies.parquet, data/split/indications.parquet, data/screened_out.parquet,
        data/ingest/images.npy, data/embeddings]
      params: [compute.precision]
      outs: ["data/rounds/${key}/scored.parquet"]

  threshold:
    foreach: ${rounds}
    do:
      desc: Keep the pairs at or above tau
      cmd: python -m stages.threshold ${key}
      deps: [data/code/threshold, "data/rounds/${key}/scored.parquet"]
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
        "models/rounds/${item}", data/ingest/images.npy, data/embeddings, data/borrowed.json,
        phrases, data/split/train.parquet, data/split/validation.parquet,
        data/labels/targets.parquet, data/split/studies.parquet, data/split/indications.parquet,
        data/screened_out.parquet, models/pretrained, models/encoder, models/probes,
        data/out_of_fold]
      params: [
        generator, beam_size, seed, use, compute.precision, compute.deterministic,
        compute.processes, compute.machines, pseudo_ratio, noise]
      meta:
        params: [start_from.model]
        profile: [model, decoding, sentence_encoder, student, encoder, teacher]
      outs: ["models/rounds/${key}", "data/rounds/${key}/validation.json"]

  choose:
    desc: Choose the best round on validation
    cmd: python -m stages.choose
    deps: [
      data/code/choose, data/rounds, data/split/studies.parquet, data/split/indications.parquet,
      data/screened_out.parquet, data/split/train.parquet, data/split/validation.parquet,
      models/pretrained, data/pretraining_overlap.parquet]
    params: [
      dataset, report_section, profile, generator, labeled_fraction, seed, tau, start_from]
    meta: {profile: [sentence_encoder, encoder, scorer, features]}
    outs: [data/rounds.parquet, data/provenance.json, reports/rounds.csv]

  predict:
    desc: Draft the test split
    cmd: python -m stages.predict
    deps: [
      data/code/predict, data/provenance.json, data/teacher_predictions.parquet, models/rounds,
      models/scorer, models/graphs, data/split/test.parquet, data/ingest/images.npy, phrases]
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
      models/scorer, models/graphs, models/input_check, phrases, data/split/studies.parquet,
      data/split/test.parquet, data/ingest/images.npy]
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
