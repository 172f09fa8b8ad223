# What `radscribe selfcheck` sets in any params.yaml: one round on phantoms, in one process.
dataset: phantom
data_root: null
pools: []
pretrain_on: [phantom]
labeled_fraction: 0.4
tau: 0
max_rounds: 1
compute: {processes: 1, machines: 1, launcher: [], rendezvous: null}
