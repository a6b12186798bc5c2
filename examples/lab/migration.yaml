# The shop's migration outlasts a session. Compare "actions repeated after a resume" with and without the handoff.
#   pawl lab run migration.yaml --base-url URL
#   pawl lab run migration.yaml --script ../shop/scripted-model.mjs
version: 1
name: The shop's migration
model: { contextWindow: 3600 }
repeats: 3
budget: { tokens: 300000, time: 30m }
tasks:
  - { id: migration, start: ../shop, plan: ../shop/migration.yaml }
arms:
  - { name: no-handoff, without: [handoff] }
  - { name: pawl }
