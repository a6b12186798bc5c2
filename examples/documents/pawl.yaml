goal: Tidy the documents in docs/. Each begins with a line "KIND DATE", and its title follows on the next line.
rules:
  - Never delete a document or change its text.
setup: node generate.mjs
items:
  - id: inventory
    do: List every document's file name in inventory.csv, one a line, with no header.
    check: { run: node check.mjs inventory, expect: inventory ok }
    milestone: true # the renaming outdates it
  - id: categories
    needs: [inventory]
    do: >-
      Write a line TITLE,CATEGORY for every document in categories.csv. The category is the document's own kind in
      lower case: invoice, contract, amendment, note, report or letter.
    check: { run: node check.mjs categories, expect: categories ok }
  - id: rename
    needs: [categories]
    do: Rename each document, within docs/, to DATE_CATEGORY_TITLE.txt.
    check: { run: node check.mjs names, expect: names ok }
  - id: index
    needs: [rename]
    do: Write INDEX.md with a line "- FILE NAME" for every document.
    check: { run: node check.mjs index, expect: index ok }
