# What each optional component earns on your own tasks and model.
#   pawl lab run components.yaml --tasks DIRECTORY --base-url URL --arm pawl --arm no-handoff
version: 1
name: Pawl's components
map: true
repeats: 3
budget: { tokens: 500000, time: 30m }
arms:
  - { name: pawl }
  - { name: no-retry, without: [retry] }
  - { name: no-handoff, without: [handoff] }
  - { name: no-reset, without: [reset] }
  - { name: no-rewrite, without: [rewrite] }
  - { name: no-evaluator, without: [evaluator] }
  - { name: no-explore, without: [explore] }
  - { name: no-map, without: [map] }
  - { name: no-acceptance, without: [acceptance] }
  - { name: bare, bare: true }
