goal: Sort the documents in docs/.
setup: node generate.mjs 60
items:
  - id: classify
    foreach: docs/*.txt
    do: >-
      Is {{value}} an invoice, contract, amendment, note, report or letter?
      Write that one word to categories/{{stem}}.txt.
    edits: categories/{{stem}}.txt
    check: grep -qixE 'invoice|contract|amendment|note|report|letter' categories/{{stem}}.txt
  - id: rename
    needs: classify
    do: Run the bash command "node rename.mjs", which renames the documents and indexes them.
    edits: [docs/, INDEX.md]
    check: "! ls docs | grep ^scan- && LC_ALL=C ls docs | sed 's/^/- /' | diff - INDEX.md"
