goal: Give the 10% discount from $75, not from $100.
services:
  - { name: shop, run: node server.mjs, ready: curl -sf http://127.0.0.1:8300/ }
items:
  - id: discount
    do: Lower the discount's threshold to $75, wherever a customer meets it.
    check:
      - node --test test/pricing.test.mjs
      - node --test test/browser.test.mjs
