# The 340 documents: one conversation with no harness (A), and Pawl (B), in a window that the job outgrows.
#   pawl lab run documents.yaml --base-url URL
#   pawl lab run documents.yaml --script documents-model.mjs
version: 1
name: The 340 documents
model: { contextWindow: 8192 }
repeats: 3
budget: { tokens: 2000000, time: 1h }
tasks:
  - id: documents
    start: ../documents
    grader: # one check for each item
      - { run: node check.mjs inventory, expect: inventory ok }
      - { run: node check.mjs categories, expect: categories ok }
      - { run: node check.mjs names, expect: names ok }
      - { run: node check.mjs index, expect: index ok }
arms:
  - { name: A-bare, bare: true }
  - { name: B-pawl }
