# Zhou et al.'s model and its eight ablations on Open-i, with backbones that a CPU can train.
# docs/results.md has the command. It keeps R2Gen's split, which is also 7:1:2 by patient, so that
# every published row has the same test studies. The network reads the frontal view alone.
title: Zhou et al. on Open-i
params:
  dataset: openi
  profile: cpu
  method: remote
  generator: hierarchical
  labeled_fraction: 1
  pools: []
  max_rounds: 0
  active_profile:
    encoder.training: {epochs: 10, max_steps: 250}
    model: {min_word_count: 3, lstm_step_factor: 1}
    # With no members, the classifier is the encoder alone.
    teacher: {inputs: [clinical], members: [], batch_size: 8, learning_rate: 0.004}
    student: {inputs: [clinical], members: []}
    # No pair is scored, so the scorer's training would be wasted.
    scorer.training: {min_steps: 1, max_steps: 1}
label_aucs: true
arms:
  Full model: {seeds: [0, 1, 2]}
  Without semantic attention: {params: {use.mmsa: false}}
  Without description patterns: {params: {use.description_patterns: false}}
  Without clinical features: {params: {use.clinical_features: false}}
  Without the matching loss: {params: {use.matching_loss: false}}
  Without the description loss: {params: {use.description_loss: false}}
  Without self-attention: {params: {use.self_attention: false}}
  Without the report embedding: {params: {use.report_embedding: false}}
  With clinical features in the encoder: {params: {use.encoder_clinical_features: true}}
  # These are not in the paper. They ask why the full model states no finding.
  Four times the steps:
    params: {active_profile.teacher: {epochs: 8, min_steps: 2000, max_steps: 2000}}
  Four times the steps, at a lower rate:
    params:
      active_profile.teacher: {epochs: 8, min_steps: 2000, max_steps: 2000, learning_rate: 0.001}
  Findings first: {params: {active_profile.model.findings_first: true}}
  Told its findings: {params: {active_profile.teacher.recombined: 1}}
published:
  Zhou et al.'s table 1, on IU X-Ray:
    Full model: {bleu_4: 0.252, meteor: 0.228, rouge_l: 0.448, cider: 0.339, nktd: 0.097}
    Without semantic attention: {bleu_4: 0.238, meteor: 0.196, rouge_l: 0.394, cider: 0.320, nktd: 0.142}
    Without description patterns: {bleu_4: 0.244, meteor: 0.210, rouge_l: 0.423, cider: 0.327, nktd: 0.145}
    Without clinical features: {bleu_4: 0.250, meteor: 0.205, rouge_l: 0.412, cider: 0.337, nktd: 0.104}
    Without the matching loss: {bleu_4: 0.236, meteor: 0.198, rouge_l: 0.416, cider: 0.324, nktd: 0.130}
    Without the description loss: {bleu_4: 0.248, meteor: 0.215, rouge_l: 0.431, cider: 0.328, nktd: 0.116}
  Zhou et al.'s tables 2 and 3, on MIMIC-CXR:
    Full model: {Mean AUC of the diseases: 0.849, Mean AUC of the patterns: 0.819}
    Without self-attention: {Mean AUC of the diseases: 0.841, Mean AUC of the patterns: 0.813}
    Without the report embedding: {Mean AUC of the diseases: 0.838, Mean AUC of the patterns: 0.809}
    With clinical features in the encoder: {Mean AUC of the diseases: 0.852, Mean AUC of the patterns: 0.816}
