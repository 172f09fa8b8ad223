# $probabilities and $reports are the tables of benchmarks/simulated_models.py.
title: Our method on Open-i
seeds: [0, 1, 2]
params: {dataset: openi, profile: cpu, labeled_fraction: 0.1}
models: [teacher, student, delivered, default draft]
arms:
  10%: {}
  10%, simulated probabilities: {params: {outside_models: [$probabilities]}}
  10%, simulated reports: {params: {outside_models: [$reports]}}
  10%, simulated reports, tau 0:
    params: {outside_models: [$reports], tau: 0}
    versus: 10%, simulated reports
  1%: {params: {labeled_fraction: 0.01}, seeds: [0], versus: null}
  1%, simulated probabilities:
    params: {labeled_fraction: 0.01, outside_models: [$probabilities]}
    seeds: [0]
    versus: 1%
  100%: {params: {labeled_fraction: 1}, seeds: [0], versus: null}
  100%, DINOv2-base:
    params: &dinov2
      labeled_fraction: 1
      chest_model: facebook/dinov2-base
      members.chest_model: {image_size: 168, blocks: 6}
    seeds: [0]
    versus: 100%
  10%, DINOv2-base: {params: {<<: *dinov2, labeled_fraction: 0.1}, seeds: [0]}
  10%, simulated probabilities, larger student:
    params:
      outside_models: [$probabilities]
      active_profile.encoder.frozen_stride: 4
    seeds: [0]
    versus: 10%, simulated probabilities
  10%, simulated probabilities, longer student:
    params:
      outside_models: [$probabilities]
      active_profile.student: {epochs: 7, backbone_learning_rate: 0.0004}
    seeds: [0]
    versus: 10%, simulated probabilities
  10%, second probe:
    params: &second_probe
      active_profile.features.probes.base: {backbone: facebook/dinov2-base, image_size: 168, blocks: 6}
    seeds: [0]
  10%, simulated probabilities, second probe:
    params: {<<: *second_probe, outside_models: [$probabilities]}
    seeds: [0]
    versus: 10%, second probe
  10%, simulated reports, tau 0.5:
    params: {outside_models: [$reports], tau: 0.5}
    versus: 10%, simulated reports
  10%, more cross-entropy:
    params: &cross_entropy {methods.distill: {loss_weight: 0.075, cross_entropy_weight: 10}}
  10%, simulated probabilities, more cross-entropy:
    params: {<<: *cross_entropy, outside_models: [$probabilities]}
    versus: 10%, more cross-entropy
  10%, simulated reports, more cross-entropy:
    params: {<<: *cross_entropy, outside_models: [$reports]}
    versus: 10%, more cross-entropy
  10%, simulated reports, tau 0, more cross-entropy:
    params: {<<: *cross_entropy, outside_models: [$reports], tau: 0}
    versus: 10%, simulated reports, more cross-entropy
