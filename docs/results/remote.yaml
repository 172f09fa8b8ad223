# REMOTE on Open-i, with backbones that a CPU can train. docs/results.md has the command.
# As in the paper, the scorer learns from all training reports, whatever the label budget.
title: REMOTE on Open-i
params:
  dataset: openi
  profile: cpu
  method: remote
  labeled_fraction: 0.1
  pools: []
  max_rounds: 1
  active_profile:
    encoder.training: {epochs: 10, max_steps: 250}
    teacher.backbone_learning_rate: 0
    student: {min_steps: 400, max_steps: 400, backbone_learning_rate: 0}
models: [teacher, student]
arms:
  # Open-i's 248 studies outside R2Gen's split are the pool.
  100%: {params: {labeled_fraction: 1}}
  10%: {seeds: [0, 1, 2], scorer_from: 100%, versus: null}
  10%, tau 0: {params: {tau: 0}, seeds: [0, 1, 2], scorer_from: 100%, versus: 10%}
  1%: {params: {labeled_fraction: 0.01}, scorer_from: 100%, versus: null}
  10%, no input noise: {params: {noise.input: false}, scorer_from: 100%, versus: 10%}
  10%, no model noise: {params: {noise.model: false}, scorer_from: 100%, versus: 10%}
  10%, tau 0.9: {params: {tau: 0.9}, seeds: [0, 1, 2], scorer_from: 100%, versus: 10%}
  10%, two rounds: {params: {max_rounds: 2}, scorer_from: 100%, versus: 10%}
  # 500 steps are 39 epochs of a tenth of the reports, and only 4 epochs of them all.
  100%, 1,500 steps:
    params: &longer
      labeled_fraction: 1
      active_profile:
        teacher: {min_steps: 1500, max_steps: 1500}
        student: {min_steps: 1500, max_steps: 1500}
    scorer_from: 100%
  100%, 1,500 steps, external pool:
    params: {<<: *longer, pools: [$pool]}
    scorer_from: 100%
    versus: 100%, 1,500 steps
published:
  REMOTE's tables 1 and 2, on MIMIC-CXR:
    100%: {bleu_4: 0.125, meteor: 0.157, rouge_l: 0.304, cider: 0.338}
    1%: {bleu_4: 0.115, meteor: 0.147, rouge_l: 0.289, cider: 0.266}
    1% without input noise: {bleu_4: 0.103, meteor: 0.131, rouge_l: 0.276, cider: 0.254}
    1% without model noise: {bleu_4: 0.093, meteor: 0.125, rouge_l: 0.270, cider: 0.248}
    100% without input noise: {bleu_4: 0.119, meteor: 0.152, rouge_l: 0.295, cider: 0.329}
    100% without model noise: {bleu_4: 0.108, meteor: 0.140, rouge_l: 0.282, cider: 0.314}
    100% with RSNA: {bleu_4: 0.146, meteor: 0.190, rouge_l: 0.355, cider: 0.381}
    100% with CheXpert: {bleu_4: 0.165, meteor: 0.231, rouge_l: 0.381, cider: 0.422}
    100% with COVID images: {bleu_4: 0.136, meteor: 0.176, rouge_l: 0.332, cider: 0.365}
    100% with all three pools: {bleu_4: 0.182, meteor: 0.265, rouge_l: 0.412, cider: 0.497}
    Transformer, 100%: {bleu_4: 0.090, meteor: 0.125, rouge_l: 0.265}
    R2Gen, 100%: {bleu_4: 0.103, meteor: 0.142, rouge_l: 0.277}
    XProNet, 100%: {bleu_4: 0.105, meteor: 0.138, rouge_l: 0.279}
